"""This module describes the two sources of a recipe's formats: a precision table, and a checkpoint's quantization
block.
"""

from circuit_ls.formats.circuits.codes import NO_FALLBACK
from circuit_ls.formats.circuits.names import PLAN_FILES, SCHEMA, TABLE_FILES
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import STR, ListOf
from circuit_ls.formats.terms import FORMAT

OVERRIDE_KEYS = [
    Key("match", STR, "A whole module path, in which `*` is any run of characters, dots included.", example="*"),
    Key("weight", FORMAT, "The format of the module's weight."),
    Key("activation", FORMAT, "The format in which the module reads its input."),
]
_CHECKPOINT = Key("checkpoint", STR, "The checkpoint that it is for. A recipe that uses it must name the same one.")
_TABLE = TableShape(
    "a precision table",
    [
        SCHEMA,
        _CHECKPOINT,
        Key("tier", STR, "A label for readers. No format depends on it."),
        Key(
            "linear",
            ListOf(TableShape("an entry", OVERRIDE_KEYS), empty=NO_FALLBACK),
            "The formats of modules with a weight. The first match decides, and the last entry must match `*`.",
        ),
    ],
)
_PLAN = TableShape(
    "a checkpoint plan",
    [
        SCHEMA,
        _CHECKPOINT,
        Key("quantization_config", STR, "The checkpoint's quantization block, as JSON text.", example="{}"),
    ],
)
PRECISION_TABLE = Format(TABLE_FILES, _TABLE, {"linear": dict})
CHECKPOINT_PLAN = Format(PLAN_FILES, _PLAN, {})
