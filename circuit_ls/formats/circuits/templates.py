"""This module describes block templates, how their nodes are wired, and the libraries that share them between
circuits.
"""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from circuit_ls.formats.circuits.codes import DUPLICATE, STATE, WIRING
from circuit_ls.formats.circuits.names import BLOCK, EDGE, EDGE_NAME, LIBRARY_FILES, SCHEMA
from circuit_ls.formats.circuits.nodes import NODE, NodeTemplate, node_template
from circuit_ls.formats.circuits.states import STATE_SHAPE, StateTemplate, state_templates
from circuit_ls.formats.schema.checking import Checker, Token, View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.key_paths import MOST_SUGGESTED_FROM, KeyPath
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import STR, Either, ListOf, MapOf, Text, Word
from circuit_ls.formats.schema.wording import closest, listed, quote
from circuit_ls.syntax.nodes import Table, TomlNode

_BUFFERS = {
    "logits": "The scores of the next token.",
    "tokens": "The chosen tokens.",
    "draft_embed": "The embedding of the token that the draft section starts from.",
}
_BOUND_OUTPUT = TableShape(
    "a block's output",
    [
        Key("edge", EDGE_NAME, "The edge that is read from outside."),
        Key("buffer", Word(WIRING, _BUFFERS), "The engine's buffer that holds it."),
    ],
)
_TEMPLATE = TableShape(
    "a block",
    [
        optional(
            "stream_in",
            Text(names=EDGE, defines=True),
            "Its name for the edge that the block before it left.",
            example="x",
        ),
        optional(
            "stream_out",
            EDGE_NAME,
            "The edge that the next block starts from. Without it, the stream stays.",
            example="new_edge",
        ),
        optional("outputs", ListOf(Either(EDGE_NAME, _BOUND_OUTPUT)), "Edges that are read from outside the graph."),
        optional("state", ListOf(STATE_SHAPE), "Its caches and recurrent states."),
        Key("node", ListOf(NODE), "Its nodes, in execution order."),
    ],
)
TEMPLATES = MapOf(_TEMPLATE, Text(names=BLOCK, defines=True))
_LIBRARY = TableShape(
    "a library",
    [
        SCHEMA,
        Key("description", STR, "A one-line summary of its blocks."),
        Key("block", TEMPLATES, "Its blocks, by name. A circuit that includes the library need not use them all."),
    ],
)
LIBRARY = Format(LIBRARY_FILES, _LIBRARY, {"block": dict}, split_keys=("block",))


class Template(NamedTuple):
    name: str
    stream_in: str | None
    stream_out: str | None
    outputs: Mapping[str, str | None]  # This maps each output edge to its buffer.
    states: tuple[StateTemplate, ...]
    nodes: tuple[NodeTemplate, ...]
    at: KeyPath


def template(at: KeyPath) -> Template:
    name, stream_in, stream_out = str(at.keys[-1]), at.value.get("stream_in"), at.value.get("stream_out")
    written = (output.value for output in at.items("outputs"))
    outputs = dict((item, None) if isinstance(item, str) else (item["edge"], item["buffer"]) for item in written)
    nodes = tuple(map(node_template, at.items("node")))
    return Template(name, stream_in, stream_out, outputs, state_templates(at.items("state")), nodes, at)


def _define(checker: Checker, names: dict[str, TomlNode], node: TomlNode | None, noun: str) -> None:
    if node and (first := names.setdefault(node.value, node)) is not node:
        message = f"the block already has {noun} {quote(node.value)}"
        checker.report(DUPLICATE, node, message, other=(first, "first used here"))


def _refer(checker: Checker, code: Code, at: Token, name: str, known: Collection[str], reason: str) -> None:
    if name not in known:
        near = list(islice(known, MOST_SUGGESTED_FROM))
        checker.suggest(code, at, reason, closest(name, near), f"expected {listed(near)}" if near else "")


def _present(nodes: Iterable[TomlNode | None]) -> list[TomlNode]:
    return [node for node in nodes if node]


@_TEMPLATE.also
def _edges_connect(block: View) -> None:
    """Checks the wiring. A typo leaves one edge missing and another unread, so only the missing one is reported."""
    checker, nodes = block.checker, block.tables("node")
    if not (checker.is_whole and block.node("node") and block.clean("stream_in") and all(map(_names_its_edges, nodes))):
        return
    if not block.table.value.keys() <= _TEMPLATE.keys.keys():
        return  # The unknown keys may belong to a node that has lost its header.
    # Any error may hide a reader, so unread edges are reported only in a block without one.
    is_clean, errors_before = block.clean(*block.table.value, "stream_out", "outputs"), checker.error_count
    edges: dict[str, TomlNode] = {}
    _define(checker, edges, block.node("stream_in"), "an edge")
    read = {block.get("stream_in")}
    for node in nodes:
        for name in node.items("in"):
            read.add(name.value)
            _refer(checker, WIRING, name, name.value, edges, f"nothing before this node makes {quote(name.value)}")
        for output in node.tables("out"):
            _define(checker, edges, output.node("edge"), "an edge")
    outputs = (View(item, checker).node("edge") if isinstance(item, Table) else item for item in block.items("outputs"))
    for name in _present([block.node("stream_out"), *outputs]):
        read.add(name.value)
        _refer(checker, WIRING, name, name.value, edges, f"no node of the block makes {quote(name.value)}")
    if is_clean and checker.error_count == errors_before:
        for name in (edges[edge] for edge in edges if edge not in read):
            message = f"nothing reads {quote(name.value)}; read it, or list it in the block's `outputs`"
            checker.report(WIRING, name, message)


def _names_its_edges(node: View) -> bool:
    outputs = node.node("out")
    return outputs is not None and len(outputs.value) == sum(bool(each.node("edge")) for each in node.tables("out"))


@_TEMPLATE.also
def _node_ids_are_unique(block: View) -> None:
    ids: dict[str, TomlNode] = {}
    switches: dict[str, set[str]] = {}
    for node in block.tables("node"):
        name, when = node.get("id"), node.get("when", "") or ""
        opposite = when.removeprefix("!") if when.startswith("!") else f"!{when}"
        # Nodes under opposite switches never meet in one graph.
        if switches.setdefault(name, set()) != {opposite}:
            _define(block.checker, ids, node.node("id"), "a node")
        switches[name].add(when)


@_TEMPLATE.also
def _states_resolve(block: View) -> None:
    checker, states = block.checker, block.tables("state")
    if not (checker.is_whole and block.clean("state")):
        return
    ids: dict[str, TomlNode] = {}
    for state in states:
        _define(checker, ids, state.node("id"), "a state")
    shaped = {state.get("id"): None for state in states if state.has("shape")}
    for name in _present(state.node("of") for state in states):
        _refer(checker, STATE, name, name.value, shaped, f"the block has no state {quote(name.value)} with a `shape`")
    for accesses in filter(None, (node.child("state") for node in block.tables("node"))):
        for key in accesses.table.keys.values():
            _refer(checker, STATE, key, key.name, ids, f"the block has no state {quote(key.name)}")
