"""Half of the server's start goes to attrs, as it writes methods for lsprotocol's 550 classes."""

from functools import partial

import attrs


def import_protocol_types() -> None:
    """Without their `repr` and slots, which the server has no use for. They behave the same otherwise."""
    define = attrs.define
    attrs.define = partial(define, repr=False, slots=False)
    try:
        import lsprotocol.types  # noqa: F401
    finally:
        attrs.define = define
