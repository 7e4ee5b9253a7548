"""This module describes ACCURACY.toml, which says how each family's kernels are tested against a reference."""

import re

from circuit_ls.formats.layout import accuracy_path
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.findings import AddKeys, Code, SetValue
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import ANYTHING, BOOL, NUM, STR, UINT, UINT32, ListOf, MapOf, Text, Word
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.terms import OP_REFERENCE, VERSION, KernelId

BAD_VALUE = Code(
    "contract-bad-value",
    "A contract has kernels, mutations and the `gaussian` input. A `bit_identical` one has `against`; a `derived` one "
    "has `reduction`, `ftz`, `approx` and `scale_fold`; and neither has the other's keys.",
    'inputs = ["outliers"]',
    'inputs = ["gaussian"]',
    file="ACCURACY.toml",
)

_CLASSES = {"derived": "Within a bound that is computed.", "bit_identical": "The same bytes as `against`."}
_KEYS_OF_CLASS = {"derived": ("reduction", "ftz", "approx", "scale_fold"), "bit_identical": ("against",)}
_DECIMAL = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_BOUND = Word(BAD_VALUE, {}, re.compile(rf"\s*(2\^[-+]?|\+?){_DECIMAL}\s*").fullmatch, "`2^<x>`, or a decimal from 0")
_WIDTH = Word(BAD_VALUE, {}, re.compile(r"(k/)?\+?0*[1-9][0-9]*").fullmatch, "`<N>` or `k/<N>`, with N from 1")
_ORDER = Word(BAD_VALUE, {"sequential": "One after another.", "tree": "In pairs."})
_FOLD = Word(BAD_VALUE, {"element": "Into each element.", "group": "Into each group's sum.", "none": "No scales."})

_LEVEL = TableShape(
    "a level of a sum",
    [
        Key("level", STR, "Who adds at this level."),
        Key("width", _WIDTH, "How many values are added.", example="32"),
        Key("order", _ORDER, "In what order they are added."),
    ],
)
_SPLIT = TableShape(
    "a contract's `split`",
    [Key("world", UINT32, "How many ranks share the work."), Key("align", UINT32, "The multiple that each share is.")],
)
_CONTRACT = TableShape(
    "a contract",
    [
        Key("family", Text(names="family"), "The family that is tested."),
        Key("kernels", ListOf(KernelId(), BAD_VALUE), "The family's kernels that are tested."),
        Key("op", Word(BAD_VALUE, OP_REFERENCE.words, lambda _: True, "an op"), "The op that they are tested on."),
        Key("reference", STR, "The CPU model that they are compared with."),
        Key("class", Word(BAD_VALUE, _CLASSES), "How close the results must be."),
        optional("against", KernelId(), "For `bit_identical`: the kernel whose bytes must be equalled."),
        optional("reduction", MapOf(ListOf(_LEVEL)), "For `derived`: the levels of each sum."),
        optional("ftz", BOOL, "For `derived`: whether subnormal numbers are flushed to zero."),
        optional("approx", MapOf(_BOUND), "For `derived`: the error of each approximate function."),
        optional("scale_fold", _FOLD, "For `derived`: where scales are multiplied in."),
        Key("inputs", ListOf(STR), "The classes of input that are tried.", example=["gaussian"]),
        Key("mutations", ListOf(STR, BAD_VALUE), "Deliberate errors that the test must detect."),
        optional("constants", MapOf(NUM), "Constants of the reference."),
        optional("split", _SPLIT, "How the work is split over ranks."),
        optional("calibration", ListOf(MapOf(ANYTHING)), "Errors that were measured."),
    ],
)


@_CONTRACT.also
def _has_the_keys_of_its_class(contract: View) -> None:
    own = contract.get("class")
    if own is None:
        return
    for name, keys in _KEYS_OF_CLASS.items():
        for key in keys if name != own else ():
            contract.stray(BAD_VALUE, key, f"{quote(key)} is only for a {quote(name)} contract; drop it")
    if missing := tuple(filter(contract.lacks, _KEYS_OF_CLASS[own])):
        contract.on_value(
            BAD_VALUE, "class", f"a {quote(own)} contract needs {listed(missing, 'and')}", AddKeys(missing)
        )


@_CONTRACT.also
def _tries_gaussian_inputs(contract: View) -> None:
    if (inputs := contract.get("inputs")) is not None and "gaussian" not in inputs:
        remedy = SetValue(["gaussian", *inputs], title="Add `gaussian`")
        contract.on_value(BAD_VALUE, "inputs", "`inputs` must have `gaussian`", remedy)


ACCURACY = Format(
    accuracy_path("*"),
    TableShape(
        "ACCURACY.toml",
        [
            Key("schema", VERSION, "The version of this format: 1."),
            Key("hardware", Text(names="class"), "The class whose kernels are tested."),
            Key("seed", UINT, "The seed of the random inputs."),
            Key("contract", ListOf(_CONTRACT), "How some kernels of one family are tested."),
        ],
    ),
    {"contract": dict},
    loaders=(*Format.loaders, "crates/accuracy/src"),
)
