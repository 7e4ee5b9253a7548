"""This module checks that an overlay agrees with the rules that it inherits."""

from collections.abc import Iterator, Sequence
from functools import partial

from circuit_ls.formats.fusions.file import FUSIONS, shared_id
from circuit_ls.formats.layout import folder_class, fusions_path, hardware_path
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import Code, Finding, Place, Related, finding, replacements_for
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.project import lineage
from circuit_ls.project.checks import check
from circuit_ls.project.checks.classes import cycle
from circuit_ls.project.checks.entries import misspelt
from circuit_ls.project.overlays import overlaid, removals
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.nodes import TomlNode

_code = partial(Code, file="FUSIONS.toml")

NO_RULES = _code(
    "inherits-no-rules",
    "`inherits` names a class that has a FUSIONS.toml, or whose parent has one.",
    'inherits = "bass"',
    'inherits = "base"',
)
UNKNOWN_REMOVAL = _code(
    "remove-unknown-rule",
    "`remove` lists inherited rules, each once. It cannot drop a route, or a rule of its own file.",
    'remove = ["reduse"]',
    'remove = ["reduce"]',
)

_CLASHES: tuple[tuple[SymbolKind, SymbolKind, str], ...] = (("rule", "route", "runtime"), ("route", "rule", "rule"))


@check(FUSIONS, gives_errors=True)
def overlay_agrees_with_its_base(project: Project, document: Document) -> Iterator[Finding]:
    name = folder_class(document.path)
    parent, place, _ = lineage.fusions_link(project, name)
    if parent is None or place is None:
        return
    classes, is_whole, returns = lineage.rule_chain(project, name)
    has_rules = any(project.exists(fusions_path(each)) for each in classes[1:])
    if returns:
        others = (lineage.fusions_link(project, other).place for other in classes[1:])
        yield cycle(classes, place, list(filter(None, others)))
    elif not has_rules and (is_whole or not project.exists(hardware_path(parent))):
        yield _no_rules(project, name, parent, place)
    elif is_whole:
        inherited = project.rule_documents(parent)
        yield from _removals(document, inherited)
        yield from _shared_ids(document, inherited)


def _no_rules(project: Project, name: str, parent: str, place: Place) -> Finding:
    known = [each for each in project.classes if each != name and project.exists(fusions_path(each))]
    meant = closest(parent, known)
    reason = "has no rules to inherit" if parent in project.classes else "is not a class"
    advice = did_you_mean(meant, f"expected {listed(known)}" if known else "drop `inherits`")
    message = f"{quote(parent)} in `inherits` {reason}{advice}"
    return finding(NO_RULES, place, message, remedies=replacements_for(meant))


def _removals(document: Document, inherited: Sequence[Document]) -> Iterator[Finding]:
    items, part = removals(document), document.part(0)
    rules = overlaid(inherited, "rule") if items else {}
    seen: dict[str, TomlNode] = {}
    for item in items:
        first = seen.setdefault(item.value, item)
        if first is not item:
            related = Related(part.place(first), "first given here")
            yield finding(UNKNOWN_REMOVAL, part.place(item), f"{quote(item.value)} is in `remove` twice", (related,))
        elif item.value not in rules and all(each.knows_all("rule") for each in inherited):
            reason = f"{quote(item.value)} in `remove` is not an inherited rule"
            yield part.finding(misspelt(UNKNOWN_REMOVAL, item, reason, closest(item.value, rules), "drop it"))


def _shared_ids(document: Document, inherited: Sequence[Document]) -> Iterator[Finding]:
    """Yields the ids that a rule and a route share across files. A clash within one file is reported by that file."""
    documents = [*inherited, document]
    for kind, other_kind, section in _CLASHES:
        names = document.name_set(kind) - document.name_set(other_kind)
        if not any(names & each.name_set(other_kind) for each in inherited):
            continue
        others = overlaid(documents, section)
        for name in sorted(names.intersection(others)):
            part, other = others[name]
            if here := document.definition(kind, name):
                yield shared_id(name, here, part.place(other.view.table.value["id"]), other_kind)
