"""This module imports lsprotocol faster. attrs otherwise spends half of the server's start on its 550 classes."""

from functools import partial

import attrs


def import_protocol_types() -> None:
    """Imports the types without generated `repr`, `==`, slots or assignment checks. A hand-written `==` is kept."""
    define = attrs.define
    attrs.define = partial(define, repr=False, eq=False, slots=False, on_setattr=attrs.setters.NO_OP)
    try:
        import lsprotocol.types  # noqa: F401
    finally:
        attrs.define = define
