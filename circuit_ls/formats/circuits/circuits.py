"""This module describes a circuit file: its keys, and the checks that need only one of its tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.names import (
    BLOCK_NAME,
    CIRCUIT_FILES,
    DIM,
    DIM_NAME,
    DRAFT_ENTRY,
    LIBRARY_NAME,
    SCHEMA,
    SWITCH,
)
from circuit_ls.formats.circuits.parallel import PARALLEL_DIM, ParallelDim
from circuit_ls.formats.circuits.templates import TEMPLATES, Template
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import STR, ListOf, MapOf, Text, UInt, Word
from circuit_ls.formats.terms import LAYER_KIND

_BLOCKS = ListOf(BLOCK_NAME)
_DRAFT = ListOf(DRAFT_ENTRY)
_BY_KIND = MapOf(_BLOCKS, LAYER_KIND)
_INDEX = Word(codes.LAYOUT, {}, re.compile(r"0|[1-9][0-9]{0,18}").fullmatch, "a layer's index, such as `7`")
_KINDS = {
    "list": "Any order of layer kinds.",
    "interval": "Full attention on every `period`th layer, and linear attention on the others.",
}
_PREFIX = TableShape(
    "a layout's prefix",
    [
        Key("count", DIM_NAME, "The dim that says how many layers come first."),
        Key("blocks", _BY_KIND, "The blocks of those layers, by layer kind. A kind that is not here is an error."),
    ],
)
_LAYOUT = TableShape(
    "the layout",
    [
        Key("kind", Word(codes.LAYOUT, _KINDS), "Which orders of layer kinds a model may have."),
        optional("period", UInt(codes.LAYOUT, lambda period: period >= 1, "1 or more"), "The interval's length."),
        Key("blocks", _BY_KIND, "The blocks that make up a layer of each kind, in order."),
        optional("when", MapOf(_BY_KIND, SWITCH), "By switch, layer kinds that get other blocks while it holds."),
        optional("prefix", _PREFIX, "Other blocks for the first layers, such as dense layers before MoE layers."),
        optional(
            "at",
            MapOf(ListOf(BLOCK_NAME, empty=codes.LAYOUT), _INDEX),
            "The blocks of single layers, by index from 0. It wins over `prefix` and `blocks`.",
        ),
    ],
)
_CIRCUIT = TableShape(
    "a circuit",
    [
        SCHEMA,
        Key("arch", STR, "The architecture's name in plans and reports."),
        Key("description", STR, "A one-line summary of the architecture."),
        Key(
            "layer_module",
            STR,
            "A layer's module path in the checkpoint, with `{i}` for its index. Bindings call it `{L}`.",
            example="model.layers.{i}",
        ),
        Key("include", ListOf(LIBRARY_NAME), "The libraries in `blocks/` whose blocks it may use."),
        Key(
            "dims",
            ListOf(Text(names=DIM, defines=True)),
            "The sizes and switches that its blocks may name. A recipe or a config map gives their values.",
        ),
        Key("prologue", _BLOCKS, "The blocks before the layers."),
        Key("epilogue", _BLOCKS, "The blocks after the layers."),
        Key("draft", _DRAFT, "The blocks of the speculative head, each `block` or `block@module`. It may be empty."),
        optional("draft_module", STR, "What `{L}` means in draft blocks without `@`."),
        optional("draft_when", SWITCH, "The switch without which there is no draft section."),
        optional("draft_variant", MapOf(_DRAFT, SWITCH), "By switch, a list that replaces `draft` while it holds."),
        Key("layout", _LAYOUT, "Which blocks each layer has."),
        optional("block", TEMPLATES, "Its own blocks, by name. It must use every one."),
        optional("parallel", MapOf(PARALLEL_DIM, DIM_NAME), "The dims that can be split over several devices."),
    ],
)


class _CircuitFormat(Format):
    def claims(self, path: str) -> bool:
        """Returns true for a circuit's path. Files named in capitals, such as INSTANCES.toml, have other formats."""
        return super().claims(path) and not path.rpartition("/")[2].removesuffix(".toml").isupper()


CIRCUIT = _CircuitFormat(
    CIRCUIT_FILES,
    _CIRCUIT,
    {"block": dict},
    split_keys=("block",),
    marks=("layer_module", "layout", "prologue", "epilogue"),
)


@dataclass(frozen=True)
class Circuit:
    """A circuit includes its libraries. An error in a block stops only the models that have it, as in the engine."""

    at: KeyPath  # This is the file without its blocks.
    paths: tuple[str, ...]  # These are the paths of its libraries and of itself.
    templates: Mapping[str, Template]  # These are the blocks that it uses and that have no error.
    block_findings: tuple[Finding[KeyPath | Place], ...]
    own_templates: Mapping[str, KeyPath]  # These are the names of the blocks in the circuit file itself.
    switched_blocks: frozenset[str]  # These blocks count as used whether or not a model has them.
    parallel: Mapping[str, ParallelDim]

    def __hash__(self) -> int:
        return hash(self.at)

    @property
    def keys(self) -> dict[str, Any]:
        return dict(self.at.value)

    @property
    def dims(self) -> list[str]:
        return list(self.at.value["dims"])

    def template(self, name: str) -> Template:
        if name not in self.templates:
            raise refusal(*self.block_findings)
        return self.templates[name]


@_LAYOUT.also
def _period_suits_kind(layout: View) -> None:
    if layout.get("kind") == "list":
        layout.stray(codes.LAYOUT, "period", "a `list` layout has no `period`")
    elif layout.get("kind") and layout.lacks("period"):
        layout.on_value(codes.LAYOUT, "kind", "an `interval` layout needs a `period`")


@_CIRCUIT.also
def _draft_has_module(circuit: View) -> None:
    if circuit.get("draft") and circuit.lacks("draft_module"):
        circuit.on_value(codes.LAYOUT, "draft", "a circuit with draft blocks needs a `draft_module`")
