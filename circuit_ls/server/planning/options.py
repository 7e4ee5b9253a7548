"""This module parses the one optional object that every command takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from circuit_ls.background.tasks import PageOptions, Target
from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.token_counts import parse_tokens

_FLAGS = ("show", "html", "blocks", "remembered", "apply")
_WORDS = {"precision": ("recipe", "declared"), "kind": ("rule", "family", "device", "position")}


class Options(NamedTuple):
    uri: str | None = None
    checkpoint: str | None = None
    hardware: str | None = None
    precision: Any = None
    show: bool = True
    html: bool = False
    base: str = "HEAD"
    kind: str | None = None
    name: str | None = None
    blocks: bool = False
    concurrency: int | None = None
    context: int | None = None
    remembered: bool = False
    site: str | None = None
    kernel: str | None = None
    op: str | None = None
    apply: bool = False

    @property
    def target(self) -> Target:
        return Target(self.checkpoint, self.hardware, self.precision)

    @property
    def page(self) -> PageOptions:
        return PageOptions(self.html, self.blocks, self.concurrency, self.context)


def options_from(arguments: Sequence[object] | None) -> Options:
    """Reads a command's options. It ignores unknown fields and further arguments, which a newer client may send."""
    stated = arguments[0] if arguments else None
    # An empty Lua table arrives as a list.
    if stated is None or stated == []:
        return Options()
    if not isinstance(stated, dict):
        raise UserError(f"the argument must be an object such as {{uri, checkpoint, hardware}}, not {quote(stated)}")
    known = {key: value for key, value in stated.items() if key in Options._fields and value not in (None, "")}
    return Options(**{key: _checked(key, value) for key, value in known.items()})


def _checked(key: str, value: object) -> Any:
    if key == "context" and type(value) in (int, str):
        return parse_tokens(str(value))
    if key in _WORDS:
        is_valid, wanted = value in _WORDS[key], listed(_WORDS[key])
    elif key in ("concurrency", "context"):
        is_valid, wanted = type(value) is int and value > 0, "a whole number above 0"
    elif key in _FLAGS:
        is_valid, wanted = isinstance(value, bool), "true or false"
    else:
        is_valid, wanted = isinstance(value, str), "a string"
    if not is_valid:
        raise UserError(f"`{key}` must be {wanted}, not {quote(value)}")
    return value
