"""This module adds the keys and headers that a file lacks."""

from collections.abc import Iterator, Sequence
from typing import Any

from circuit_ls.formats.families.family import FAMILY
from circuit_ls.formats.families.params import point_params
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.file_checks import first_line
from circuit_ls.formats.schema.findings import AddHeader, AddKeys, Place, SetKey
from circuit_ls.formats.schema.shapes import TableShape
from circuit_ls.formats.schema.types import MapOf
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.formats.terms import VERSION
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.drafts import TODO, Drafter
from circuit_ls.ide.edits import in_file
from circuit_ls.ide.fixes.target import Fix, FixTarget
from circuit_ls.syntax.editing import Edit, add_pairs, add_section, is_headed
from circuit_ls.syntax.nodes import Table
from circuit_ls.syntax.writing import TOML, Pairs


def add_keys(target: FixTarget, place: Place, remedy: AddKeys, asked: Sequence[str]) -> Iterator[Fix]:
    """Yields the fix that adds missing keys.

    `asked` holds the keys of every finding at this place. On line 1, some may be the file's and others a table's.
    """
    document = target.document
    top = [name for name in asked if name in document.format.shape.keys and document.lacks(name)]
    top = top if place == first_line(document) else []
    if remedy.names[0] in top:
        yield _add_to_the_file(target, top)
        return
    names = [name for name in asked if name not in top]
    values = target.values_at(target.inside)
    tables = (typed for value in values for typed in (value, value.parent) if typed and _takes(typed, names))
    if typed := next(tables, None):
        yield target.fix(
            _title(names), pairs_into(target.text, typed, _drafts(target, typed, names)), is_preferred=True
        )


def add_header(target: FixTarget, remedy: AddHeader) -> Iterator[Fix]:
    header, at = f"[[{remedy.name}]]", target.text.rfind("\n", 0, target.inside) + 1
    yield target.fix(f"Add the header `{header}`", [Edit(at, at, f"{header}\n")], is_preferred=True)


def set_key(target: FixTarget, remedy: SetKey) -> Iterator[Fix]:
    typed = next((each for each in target.values if target.item and each.node is target.item.view.table), None)
    steps = list(remedy.path)
    while typed and steps and isinstance(typed.node, Table) and steps[0] in typed.node.value:
        typed = typed.child(steps.pop(0))
    title = f"Set {quote(TOML.key(remedy.path))} to {quote(TOML.value(remedy.value))}"
    if typed and not steps and not is_headed(typed.node):
        yield target.fix(title, [Edit(typed.node.start, typed.node.end, TOML.value(remedy.value))])
    elif typed and steps and isinstance(typed.node, Table):
        yield target.fix(title, pairs_into(target.text, typed, {tuple(steps): remedy.value}))


def pairs_into(text: str, typed: TypedNode, pairs: Pairs) -> list[Edit]:
    table, shape = typed.node, typed.shape
    assert isinstance(table, Table)
    if table.style != "implicit":
        return add_pairs(text, table, pairs, list(shape.keys) if shape else [], typed.is_in_braces)
    if all(map(_are_tables, pairs.values())):
        return [add_section(text, table, (*typed.names, name), value) for name, value in pairs.items()]
    return [add_section(text, table, typed.names, pairs)]


def _takes(typed: TypedNode, names: Sequence[str]) -> bool:
    known = typed.shape.keys if typed.shape else names if isinstance(typed.described.type, MapOf) else ()
    return isinstance(typed.node, Table) and all(name in known and name not in typed.node.value for name in names)


def _drafts(target: FixTarget, typed: TypedNode, names: Sequence[str]) -> Pairs:
    family = target.item.view if target.item and target.item.section == "family" else None
    drafter, shape = Drafter(target.project, target.document, _of_family(family) if family else {}), typed.shape
    if shape is None:
        return dict.fromkeys(names, TODO)
    pairs = drafter.table(shape, sorted(names, key=list(shape.keys).index))
    if shape is FAMILY and family:
        ops = [op for table in family.tables("op") if (op := table.get("op"))]
        if "pipeline" in pairs and ops:
            del pairs["pipeline"]
            pairs |= {("pipeline", op): drafter.pipeline(op) for op in ops}
        if "compute" in pairs and family.has("mma"):
            pairs["compute"] = "tensor_core"
    return pairs


def _of_family(family: View) -> dict[str, Any]:
    params = point_params(family)
    return {"values": dict.fromkeys(params.needed if params else (), TODO)}


def _add_to_the_file(target: FixTarget, names: Sequence[str]) -> Fix:
    document = target.document
    shape: TableShape = document.format.shape
    drafts = Drafter(target.project, document).table(shape, names)
    pairs = {name: value for name, value in drafts.items() if not _are_tables(value)}
    first, newline = document.part(0), document.lines.newline
    edits = pairs_into(first.entry.text, typed_root(first.checked, document.format), pairs)
    changes = in_file(document, first, edits)
    if sections := [TOML.section((name,), value) for name, value in drafts.items() if name not in pairs]:
        gap = "\n" if document.text.endswith("\n") or not document.text else "\n\n"
        text = gap + "\n\n".join(sections) + "\n"
        changes[document.path].append(Edit(len(document.text), len(document.text), text.replace("\n", newline)))
    return Fix(_title(names), changes, True, is_certain=all(shape.keys[name].type is VERSION for name in names))


def _title(names: Sequence[str]) -> str:
    return f"Add the missing {'key' if len(names) == 1 else 'keys'} {listed(names, 'and', most=6)}"


def _are_tables(value: object) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)
