"""This module describes the compute unit of a kernel, a rule and a family."""

from circuit_ls.formats.layout import class_of
from circuit_ls.formats.records import Unit
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Part
from circuit_ls.formats.schema.entry import Item
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.wording import counted
from circuit_ls.ide import markup
from circuit_ls.ide.overrides import OVERLAID, inherited
from circuit_ls.ide.owners import DeclaredUnit, Owner, Owners, declared_in, kernels_of, written
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import CodeSpan, Inline, joined


def listed_card(project: Project, owners: Owners, kind: SymbolKind, name: str, owner: Owner | None) -> str:
    """Describes a kernel or an emitter."""
    title = markup.labelled(kind.capitalize(), CodeSpan(name))
    if owner is None:
        return markup.card(title, _why_unlisted(owners))
    description = written(owner.family, "description")
    family: Inline = ["Family: ", CodeSpan(owner.id), f" · {description}" if description else ""]
    return markup.card(title, markup.bullets([*_unit_facts(project, owner.family, owner.declared), family]))


def listed_summary(project: Project, owners: Owners, kind: SymbolKind, name: str) -> tuple[str, str]:
    """Returns a line and a card for completion. Both follow from the manifests alone, so `owners` keeps them."""
    owner = owners.of(kind, name)
    if owner is None:
        return "in no family", listed_card(project, owners, kind, name, None)
    if (kind, name) not in owners.summaries:
        line = " · ".join(filter(None, (owner.declared and owner.declared.unit.compute, owner.id)))
        owners.summaries[kind, name] = line, listed_card(project, owners, kind, name, owner)
    return owners.summaries[kind, name]


def rule_card(project: Project, owners: Owners, part: Part, rule: Item) -> str:
    unit, kernels = owners.group_unit(rule.view), kernels_of(rule.view)
    facts: list[Inline] = [["Unit: ", *(_unit(unit) if unit else ["unknown"])]]
    launched = [_member(project, name, owners.of("kernel", name)) for name in kernels]
    if rule.view.get("kernels") == [] and (emitter := rule.view.get("emitter")):
        launched = [["No kernel; emitter ", *_member(project, emitter, owners.of("emitter", emitter))]]
    facts += [*launched, *override_facts(project, part, rule)]
    return markup.card(markup.labelled("Rule", CodeSpan(rule.id or "?"), _reach(rule.view)), markup.bullets(facts))


def route_card(project: Project, part: Part, route: Item) -> str:
    return markup.card(
        markup.labelled("Runtime route", CodeSpan(route.id or "?"), _reach(route.view)),
        markup.text(written(route.view, "why") or ""),
        markup.bullets(override_facts(project, part, route)),
    )


def family_card(project: Project, part: Part, family: Item) -> str:
    view = family.view
    overrides = view.child("kernel_compute")
    others: list[tuple[Inline, View]] = [
        ([CodeSpan(name)], table) for name, table in (overrides.children() if overrides else {}).items()
    ]
    others += [(_point(point), point) for point in view.tables("point")]
    differing = [[*name, ": ", *_unit(own.unit)] for name, table in others if (own := declared_in(part, table))]
    ops = [CodeSpan(op) for table in view.tables("op") if (op := table.get("op"))]
    counts = [
        counted(len(items), key[:-1]) for key in ("kernels", "emitters") if (items := written(view, key, "array"))
    ]
    facts = _unit_facts(project, view, declared_in(part, view))
    facts += [["Ops: ", *joined(", ", dict.fromkeys(ops))]] if ops else []
    facts += [[f"Lists {' and '.join(counts)}"]] if counts else []
    facts += override_facts(project, part, family)
    return markup.card(
        markup.labelled("Family", CodeSpan(family.id or "?"), _reach(view)),
        markup.text(written(view, "description") or ""),
        markup.bullets(facts),
        markup.labelled("Units of their own") if differing else None,
        markup.bullets(differing),
    )


def override_facts(project: Project, part: Part, item: Item) -> list[Inline]:
    base = item.id and inherited(project, part.path, OVERLAID[item.section], item.id)
    if not base:
        return []
    name = CodeSpan(class_of(base.part.path) or "")
    return [[f"Overrides the {base.symbol.kind} of class ", name, " at ", markup.where(project, base.place)]]


def reach_of(table: View) -> tuple[str | None, str]:
    """Describes the rule's rows and modes."""
    rows = table.get("rows")
    modes = ", ".join(mode.value for mode in table.items("modes"))
    return rows and (f"rows {rows[0]}" if rows[0] == rows[1] else f"rows {rows[0]}–{rows[1]}"), modes


def _reach(table: View) -> str:
    return "".join(f" · {each}" for each in reach_of(table) if each)


def _unit(unit: Unit) -> Inline:
    return [CodeSpan(unit.compute), ", MMA atom ", CodeSpan(unit.mma)] if unit.mma else [CodeSpan(unit.compute)]


def _unit_facts(project: Project, family: View, declared: DeclaredUnit | None) -> list[Inline]:
    if declared is None:
        why = "the family states none" if family.lacks("compute") else "the family has an error"
        return [[f"Unit: unknown, since {why}"]]
    key = CodeSpan("kernel_compute" if declared.is_override else "compute")
    return [["Unit: ", *_unit(declared.unit)], ["Declared by ", key, " at ", markup.where(project, declared.place)]]


def _member(project: Project, name: str, owner: Owner | None) -> Inline:
    if owner is None:
        return [CodeSpan(name), ": no family is known to list it"]
    declared = owner.declared
    if declared is None:
        return [CodeSpan(name), ": unit unknown, family ", CodeSpan(owner.id)]
    return [
        CodeSpan(name),
        ": ",
        *_unit(declared.unit),
        ", family ",
        CodeSpan(owner.id),
        " at ",
        markup.where(project, declared.place),
    ]


def _point(point: View) -> Inline:
    values = point.get("values") or {}
    return ["Point ", CodeSpan(", ".join(f"{name} = {value}" for name, value in values.items()) or "{}")]


def _why_unlisted(owners: Owners) -> str:
    if not owners.manifests:
        return "Its unit is unknown: no KERNEL_FAMILIES.toml goes with this file."
    if not all(manifest.knows_all("family") for manifest in owners.manifests):
        return "Its unit is unknown: no family lists it, unless an error in KERNEL_FAMILIES.toml hides that."
    return "Its unit is unknown: no family lists it."
