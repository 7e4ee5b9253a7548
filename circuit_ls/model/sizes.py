"""This module gives the bytes of a tensor in each format, with its scales. A partly filled group has a scale too."""

_PLAIN_BYTES = {"bf16": 2, "f32": 4, "i32": 4}
_FOUR_BIT = ("nvfp4", "mxfp4")
_SCALE_BYTES = 4


def tensor_bytes(format: str, rows: int, width: int) -> int:
    """Returns the bytes of an activation of `rows` x `width`."""
    elements = rows * width
    if format in _PLAIN_BYTES:
        return elements * _PLAIN_BYTES[format]
    family, _, layout = format.partition("/")
    if block := scale_block(format):
        scales = _divide_up(rows, block[0]) * _divide_up(width, block[1])
    else:
        scales = {"tensor": 1, "token": rows, "channel": width}[layout]
    if family in _FOUR_BIT:
        return _divide_up(elements, 2) + scales + (_SCALE_BYTES * rows if family == "nvfp4" else 0)
    return elements + _SCALE_BYTES * scales


def weight_bytes(format: str, out: int, k: int) -> int:
    """Returns the bytes of a weight. An NVFP4 weight has one global scale, where an activation has one per row."""
    spared = _SCALE_BYTES * (out - 1) if format.startswith("nvfp4/") else 0
    return tensor_bytes(format, out, k) - spared


def scale_block(format: str) -> tuple[int, int] | None:
    """Returns the rows and the columns that share one scale, or None for a format without blocks or groups."""
    if block := format.partition("/block")[2]:
        down, across = map(int, block.split("x"))
        return down, across
    return (1, group) if (group := _group(format)) else None


def why_no_size(format: str, rows: int, width: int) -> str | None:
    """Returns why the engine gives the tensor no size, or None if it gives one."""
    if format.startswith(_FOUR_BIT) and rows * width % 2:
        return f"a {rows} x {width} tensor cannot be {format}, which packs two values in a byte"
    if (group := _group(format)) and width % group:
        return f"a tensor {width} wide cannot be {format}: the width must be a multiple of {group}"
    return None


def _group(format: str) -> int:
    """Returns a format's group size, or 0 if it has no groups."""
    return int(format.partition("/g")[2] or 0)


def _divide_up(count: int, size: int) -> int:
    return -(-count // size)
