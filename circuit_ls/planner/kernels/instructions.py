"""This module reads the `mma` of a family, which is free text in the style of PTX, and compares it with a device."""

import re

from circuit_ls.formats.records import Device

FP4_KIND = "fp4_block_scale"
# The first entry with a word of the instruction gives its kind. An accumulator's type must not decide, so wider
# types come last.
_KINDS = (
    ("mxf8f6f4", {"mxf8f6f4"}),
    (FP4_KIND, {"mxf4nvf4", "mxf4", "nvfp4", "nvf4"}),
    ("fp4_fp8_unscaled", {"f8f6f4"}),
    (FP4_KIND, {"e2m1", "fp4"}),
    ("fp8", {"e4m3", "e5m2", "fp8"}),
    ("int8", {"s8", "u8", "i8", "int8"}),
    ("bf16", {"bf16"}),
)
_WARP_LEVEL = "mma_sync"


def has_instruction(device: Device, mma: str) -> bool:
    """Returns true if the device has the MMA. Unknown words count as present, because a false refusal would be
    worse.
    """
    words = re.split(r"[\W_]+", mma.lower())
    kind = next((kind for kind, names in _KINDS if not names.isdisjoint(words)), None)
    if words[0] in ("wgmma", "tcgen05") and words[0] != device.mma_family:
        return False
    # Every generation keeps the plain warp-level instructions, but not those for narrow or block-scaled formats.
    if words[:2] == ["mma", "sync"] and kind in (FP4_KIND, "mxf8f6f4") and device.mma_family != _WARP_LEVEL:
        return False
    return kind is None or kind in device.native_kinds
