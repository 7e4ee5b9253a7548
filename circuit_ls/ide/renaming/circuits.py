"""This module refuses to rename a circuit's names where their spelling or their sort order has a meaning."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

from circuit_ls.errors import UserError
from circuit_ls.formats.circuits.circuits import CIRCUIT
from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.names import BLOCK, DIM, EDGE, NODE_ID, RECIPE, STATE_ID, SWITCH
from circuit_ls.formats.circuits.nodes import NODE
from circuit_ls.formats.layout import class_of
from circuit_ls.formats.ops import COSTED_DIMS, OPS
from circuit_ls.formats.schema.checking import Token
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.types import MapOf
from circuit_ls.formats.schema.wording import quote
from circuit_ls.ide import markup
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.file_links import FileLinks
from circuit_ls.ide.index import all_documents, block_of, mentions_in
from circuit_ls.ide.owners import written
from circuit_ls.ide.renaming import RenameError
from circuit_ls.model.catalog import list_models, recipe_names
from circuit_ls.model.loading import load_model
from circuit_ls.model.splits import is_split_by_name
from circuit_ls.project.contents import root_of
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import Table

CIRCUIT_KINDS = (DIM, BLOCK, NODE_ID, EDGE, STATE_ID, RECIPE)


def refuse_another_model(project: Project, mentions: Sequence[Mention], new: str) -> None:
    if reason := next(_Renaming(project, mentions, new).reasons(), None):
        raise RenameError(reason)


class _Renaming:
    """Each method of this class yields reasons why a rename could change a model, or the rules that match it."""

    def __init__(self, project: Project, mentions: Sequence[Mention], new: str) -> None:
        self.project, self.mentions, self.new = project, mentions, new
        self.kind: SymbolKind = mentions[0].symbol.kind
        self.old = mentions[0].symbol.name
        self.documents = all_documents(project)
        self.files = project.documents(each.part.path for each in mentions)

    def reasons(self) -> Iterator[str]:
        if self.kind == RECIPE:
            yield from self._other_model()
        if self.kind == DIM:
            yield from self._read_by_name()
            yield from self._fallback_order()
        if self.kind in (DIM, STATE_ID):
            yield from self._key_order()
            yield from self._named_by_a_param()
        if self.kind in (NODE_ID, EDGE):
            yield from self._derived_nodes()
        if self.kind in (DIM, BLOCK, NODE_ID):
            yield from self._other_matches()
            yield from self._built_in_circuits()

    def _other_model(self) -> Iterator[str]:
        others = {ref.id for ref in list_models(self.project) if ref.precision == "declared"}
        if self.new in others or any(self.new in names[1:] for names in recipe_names(self.project)):
            yield f"{quote(self.new)} is taken: `--checkpoint` reads it as a checkpoint or a circuit"

    def _read_by_name(self) -> Iterator[str]:
        if self.old in COSTED_DIMS:
            yield f"{quote(self.old)} cannot be renamed: the costs of ops read this dim by its name"
        even = (each for each in self._linked() if each.format is CIRCUIT and not each.part_with("parallel"))
        if is_split_by_name(self.old) != is_split_by_name(self.new) and (circuit := next(even, None)):
            split, whole = (self.old, self.new) if is_split_by_name(self.old) else (self.new, self.old)
            yield (
                f"{circuit.path} has no `[parallel]` tables, so several devices split the dims whose names end in "
                f"`_heads` or `inter`: they would split {quote(split)} and not {quote(whole)}"
            )

    def _fallback_order(self) -> Iterator[str]:
        for document in (each for each in self.files if each.format is CONFIG_MAP):
            rules = [(part, rule) for part, rule in _tables(document) if rule.parent and _operands(rule)]
            for (part, rule), (_, other) in product(rules, rules):
                if other.name in _operands(rule) and self._swaps(rule.name, other.name):
                    yield (
                        f"{quote(rule.name)} falls back on {quote(other.name)} at {self._at(part, rule.node)}, and "
                        f"dims fall back in the order of their names; {quote(self.new)} would change that order"
                    )

    def _key_order(self) -> Iterator[str]:
        own = {(each.part.path, each.part.place(each.symbol.token).start) for each in self.mentions}
        for part, table in (each for document in self.files for each in _tables(document)):
            type_, node = table.described.type, table.view.table
            if not (isinstance(type_, MapOf) and type_.keys and (type_.keys is SWITCH or self.kind == STATE_ID)):
                continue
            renamed = [key for key, token in node.keys.items() if part.place(token)[:2] in own]
            for key, other in product(renamed, node.value):
                first, second = node.value[key].plain(), node.value[other].plain()
                if self.kind == STATE_ID:
                    matters, effect = first == second, "a node takes its states in the order of their ids"
                else:
                    are_apart = isinstance(first, dict) and isinstance(second, dict) and first.keys().isdisjoint(second)
                    matters, effect = not are_apart, "of two switches that hold, the later in order of names wins"
                if matters and self._swaps(key, other):
                    place = self._at(part, node.keys[other])
                    yield f"{effect}, and {quote(self.new)} would change places with {quote(other)} at {place}"

    def _named_by_a_param(self) -> Iterator[str]:
        names = (self.old, self.new) if self.kind == STATE_ID else (self.old,)
        for part, node in (each for document in self._linked() for each in _tables(document) if each[1].shape is NODE):
            op = OPS.get(written(node.view, "op"))
            key = op and (op.state_param if self.kind == STATE_ID else op.dim_param)
            for typed in node.walk() if key else ():
                if typed.name == key and typed.node.kind == "string" and typed.node.value in names:
                    yield (
                        f"the param {quote(key)} at {self._at(part, typed.node)} names the {self.kind} "
                        f"{quote(typed.node.value)} as plain text, which rules and families may test too"
                    )

    def _derived_nodes(self) -> Iterator[str]:
        """Yields clashes with the quantizers and collectives that the builder names after an edge or a node."""
        for part, other in mentions_in(self.documents, NODE_ID):
            stem = other.name.partition("@")[0] if "@" in other.name else other.name.removesuffix("_quant")
            if not other.defines and stem != other.name and stem in (self.old, self.new):
                yield (
                    f"{quote(other.name)} at {self._at(part, other.token)} is a node that the engine adds and names "
                    f"after {quote(stem)}, so it would match other nodes"
                )

    def _other_matches(self) -> Iterator[str]:
        """Yields the matches that would change, since rules and families serve every circuit."""
        uses, own = _by_side(self.mentions)
        if not own:
            yield f"no circuit of this project defines {quote(self.old)}, so only its uses would be renamed"
        other_uses, others = _by_side(list(mentions_in(self.documents, self.kind, self.new)))
        for use, definition in (*product(uses, others), *product(other_uses, own)):
            if self.kind != NODE_ID or block_of(use) in (None, block_of(definition)):
                here, there = (self._at(each.part, each.symbol.token) for each in (use, definition))
                yield f"{quote(self.new)} is taken: {here} would then also mean the {self.kind} at {there}"

    def _built_in_circuits(self) -> Iterator[str]:
        for ref in list_models(self.project) if _by_side(self.mentions)[0] else ():
            with suppress(UserError):
                circuit = load_model(self.project, ref.id, ref.precision).blueprint.circuit
                nodes = [node.id for template in circuit.templates.values() for node in template.nodes]
                names = {DIM: circuit.dims, BLOCK: list(circuit.templates), NODE_ID: nodes}[self.kind]
                if root_of(circuit.at.path) and (name := next((n for n in (self.old, self.new) if n in names), None)):
                    yield f"{ref.id} is planned with a built-in circuit, whose {self.kind} {quote(name)} cannot change"

    def _swaps(self, first: str, second: str) -> bool:
        """Returns true if the rename changes the order of two names or switches."""
        renamed = {self.old: self.new, f"!{self.old}": f"!{self.new}"}
        return (first < second) != (renamed.get(first, first) < renamed.get(second, second))

    def _linked(self) -> list[Document]:
        """Returns the files with a mention, and the circuits and libraries that are used with them."""
        links = FileLinks(self.project, self.documents)
        own = [links.unit_of(each) for each in _by_side(self.mentions)[1]]
        near = links.around(own) if self.kind == DIM else links.near(own)
        return self.project.documents(sorted({unit.path for unit in near}))

    def _at(self, part: Part, token: Token) -> str:
        return markup.where(self.project, part.place(token)).text


def _by_side(mentions: Sequence[Mention]) -> tuple[list[Mention], list[Mention]]:
    """Returns the mentions in the registries of classes, and those in circuit files."""
    in_classes = [each for each in mentions if class_of(each.part.path) is not None]
    return in_classes, [each for each in mentions if class_of(each.part.path) is None]


def _tables(document: Document) -> Iterator[tuple[Part, TypedNode]]:
    for part in document.parts:
        yield from (
            (part, each) for each in typed_root(part.checked, document.format).walk() if isinstance(each.node, Table)
        )


def _operands(rule: TypedNode) -> list[str]:
    return [name for name in (rule.view.get("or_dim"), *(rule.view.get("or_div") or ())) if name]
