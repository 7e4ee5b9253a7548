"""This module describes COPIES.toml, which lists the extra copies of weights that the engine's loader keeps."""

import re
from functools import partial

from circuit_ls.formats.circuits.names import CIRCUIT_NAME
from circuit_ls.formats.layout import COPIES_PATH
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.file_checks import unique
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.symbols import symbol_kind
from circuit_ls.formats.schema.types import BOOL, STR, ListOf, MapOf, Text, UInt, Word
from circuit_ls.formats.schema.wording import listed
from circuit_ls.formats.terms import FORMAT, OP_REFERENCE, VERSION

_code = partial(Code, file="COPIES.toml")

DUPLICATE_ID = _code("copy-duplicate-id", "No two copies share an id.", 'id = "head"', 'id = "scales"')
BAD_VALUE = _code(
    "copy-bad-value",
    "A copy names its circuits, ops that have weights, a section, a law for its size, a count from 1 and where it is "
    "allocated. Its `when` takes five settings.",
    'ops = ["final_norm"]',
    'ops = ["lm_head"]',
)

_COPY_ID = symbol_kind("copy", "file")
_PLAIN_OPS = ("lm_head", "router", "expert_gate_up", "expert_down", "mla_attention")
_OP = Word(
    BAD_VALUE,
    {op: doc for op, doc in OP_REFERENCE.words.items() if op in _PLAIN_OPS or op.startswith("linear:")},
    forms=listed(["linear:<role>", *_PLAIN_OPS]),
    unknown_in=OP_REFERENCE.unknown_in,
)
_FORMATS = ListOf(Word(BAD_VALUE, FORMAT.words, FORMAT.accepts, FORMAT.label, FORMAT.unknown_in))
_SETTINGS = ("speculative", "weight_quantization", "lm_head_dtype", "expert_quantization", "latent_moe")
_SCALE_LAW = re.compile(r"row_scale_f32|block_grid_f32/\+?0*[1-9][0-9]*x\+?0*[1-9][0-9]*")
_LAW = Word(
    BAD_VALUE,
    {**FORMAT.words, "row_scale_f32": "One scale a row.", "block_grid_f32/128x128": "One scale a block."},
    lambda text: FORMAT.accepts(text) or _SCALE_LAW.fullmatch(text),
    "a format, `row_scale_f32` or `block_grid_f32/<N>x<N>`",
    FORMAT.unknown_in,
)
_COPY = TableShape(
    "a copy",
    [
        Key("id", Text(BAD_VALUE, _COPY_ID, defines=True), "Its name."),
        Key("arch", ListOf(CIRCUIT_NAME, BAD_VALUE), "The circuits that keep it."),
        Key("ops", ListOf(_OP, BAD_VALUE), "The ops whose weights are copied."),
        Key("section", Word(BAD_VALUE, {"main": "The model.", "draft": "Its draft head."}), "Where those ops are."),
        optional("stored", _FORMATS, "The formats in the checkpoint that it applies to; any if empty."),
        optional("served", _FORMATS, "The served formats that it applies to; any if empty."),
        optional("when", MapOf(STR, Word(BAD_VALUE, dict.fromkeys(_SETTINGS, ""))), "Settings that must hold."),
        Key("law", _LAW, "What decides the size of one copy."),
        Key("count", UInt(BAD_VALUE, bool, "at least 1"), "How many copies each weight has.", example=1),
        optional("leaked", BOOL, "Whether the copy is never read or freed."),
        Key("site", Text(BAD_VALUE), "Where the engine allocates it."),
    ],
)

COPIES = Format(
    COPIES_PATH,
    TableShape(
        "COPIES.toml",
        [
            Key("schema", VERSION, "The version of this format: 1."),
            Key("copy", ListOf(_COPY), "An extra copy of some weights, for the engine's memory model."),
        ],
    ),
    {"copy": dict},
    (unique(_COPY_ID, DUPLICATE_ID, "an earlier copy has the `id` {}; give this one its own"),),
)
