"""This module finds the family that lists a kernel or an emitter, and the unit that the family states."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from circuit_ls.formats.families.file import FAMILIES
from circuit_ls.formats.fusions.launches import kernel_in
from circuit_ls.formats.records import Unit
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.findings import Place
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.vocabulary import COMPUTE_UNITS
from circuit_ls.ide.classes import class_for
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.units import group_unit
from circuit_ls.syntax.nodes import Kind


class DeclaredUnit(NamedTuple):
    unit: Unit
    place: Place
    is_override: bool = False  # This is true if the unit comes from `kernel_compute`.


class Owner(NamedTuple):
    listing: Mention
    family: View

    @property
    def id(self) -> str:
        return written(self.family, "id") or "?"

    @property
    def declared(self) -> DeclaredUnit | None:
        """Returns the unit, or None if none is stated or an error leaves it in doubt."""
        (part, symbol), family = self.listing, self.family
        overrides = family.table.value.get("kernel_compute")
        if symbol.kind == "kernel" and overrides and overrides.kind == "table" and symbol.name in overrides.value:
            node = overrides.value[symbol.name]
            own = declared_in(part, View(node, family.checker)) if node.kind == "table" else None
            return own and own._replace(is_override=True)
        if symbol.kind == "kernel" and not family.clean("kernels", "kernel_compute"):
            return None
        return declared_in(part, family)


def written(table: View, key: str, kind: Kind = "string") -> Any:
    """Returns a value of this TOML type, even if a check has failed it."""
    node = table.table.value.get(key)
    return node.value if node and node.kind == kind else None


def declared_in(part: Part, table: View) -> DeclaredUnit | None:
    compute = written(table, "compute")
    if compute not in COMPUTE_UNITS:
        return None
    mma = (written(table, "mma") or "").strip() if compute == "tensor_core" else ""
    return DeclaredUnit(Unit(compute, mma or None), part.place(table.table.value["compute"]))


class Owners:
    """This finds the families among those that a file's class sees."""

    def __init__(self, manifests: Sequence[Document]) -> None:
        self.manifests = manifests
        self.summaries: dict[tuple[SymbolKind, str], tuple[str, str]] = {}
        self._known: dict[tuple[SymbolKind, str], Owner | None] = {}

    def of(self, kind: SymbolKind, name: str) -> Owner | None:
        if (kind, name) not in self._known:
            self._find(kind, [name])
        return self._known[kind, name]

    def of_kind(self, kind: SymbolKind) -> dict[str, Owner]:
        """Finds the owner of every name of a kind in one pass, which also makes `of` quick."""
        names = [name for manifest in self.manifests for name in manifest.names(kind)]
        self._find(kind, [name for name in names if (kind, name) not in self._known])
        return {name: owner for name in names if (owner := self._known[kind, name])}

    def _find(self, kind: SymbolKind, names: Sequence[str]) -> None:
        """Records each name's first listing in a family that no nearer file replaces."""
        self._known.update(((kind, name), None) for name in names)
        for index, manifest in enumerate(self.manifests):
            replaced = {name for nearer in self.manifests[index + 1 :] for name in nearer.names("family")}
            for part, symbol in manifest.defined(kind, names):
                owner = symbol.item and Owner(Mention(part, symbol), View(symbol.item, part.checked.root.checker))
                if owner and owner.id not in replaced and self._known[kind, symbol.name] is None:
                    self._known[kind, symbol.name] = owner

    def group_unit(self, rule: View) -> Unit | None:
        """Returns the highest unit among a rule's kernels, or None if that is not certain."""
        if rule.get("kernels") == []:
            owners = [self.of("emitter", rule.get("emitter") or "")]
        else:
            owners = [self.of("kernel", name) for name in kernels_of(rule)]
        units = [declared.unit for owner in owners if owner and (declared := owner.declared)]
        highest = group_unit(units)
        is_all = len(units) == len(owners) and rule.get("kernels") is not None
        return highest if highest and (is_all or highest.compute == "tensor_core") else None


def kernels_of(rule: View) -> list[str]:
    return list(dict.fromkeys(str(kernel) for table in rule.tables("kernels") if (kernel := kernel_in(table))))


def owners_for(project: Project, document: Document) -> Owners:
    return owners_of_name(project, document, "kernel", "")


def owners_of_name(project: Project, document: Document, kind: SymbolKind, name: str) -> Owners:
    """Returns the owners for a document. A companion file belongs to no class, so there the name picks the class."""
    if class_name := class_for(project, document.path, kind, name):
        return class_owners(project, class_name)
    return _own_owners(project, document.path)


@memoized
def class_owners(project: Project, class_name: str) -> Owners:
    return Owners(project.family_documents(class_name))


@memoized
def _own_owners(project: Project, path: str) -> Owners:
    return Owners([document for document in project.documents([path]) if document.format is FAMILIES])
