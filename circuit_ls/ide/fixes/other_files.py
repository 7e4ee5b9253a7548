"""This module makes the fixes for a rule that edit another file: listing its kernel in a family, and exempting it."""

from collections.abc import Iterator, Sequence
from typing import Any

from circuit_ls.formats.records import Family, Kernel
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.findings import AddExemption, ListKernel
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.terms import base_of
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.drafts import TODO, Drafter
from circuit_ls.ide.edits import in_file
from circuit_ls.ide.fixes.missing import pairs_into
from circuit_ls.ide.fixes.target import Fix, FixTarget
from circuit_ls.ide.owners import kernels_of, owners_for
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit, append
from circuit_ls.syntax.nodes import Array

_MOST_FAMILIES = 6
_MOST_KEPT = 200
_Elements = Sequence[tuple[str | None, str | None]]  # Each element is an op and its weight format.


def list_kernel(target: FixTarget, remedy: ListKernel) -> Iterator[Fix]:
    manifest, kernel = target.project.document(remedy.manifest_path), remedy.kernel
    if manifest is None or target.item is None:
        return
    rule = target.item.view
    elements = tuple((element.get("op"), element.get("weight")) for element in rule.tables("pattern"))
    others = frozenset(map(Kernel.parse, kernels_of(rule)))
    for name in _best_families(target.project, manifest.path, kernel, elements, others):
        yield _joining(target.project, manifest.path, name, kernel)
    for part, _ in manifest.items("family")[-1:]:
        draft = _new_family(target, manifest, kernel, rule)
        edits = _append(part, typed_root(part.checked, manifest.format), "family", draft)
        yield Fix(f"Draft a new family for {quote(kernel)}", in_file(manifest, part, edits))


def _best_families(
    project: Project, path: str, kernel: Kernel, elements: _Elements, others: frozenset[Kernel]
) -> list[str]:
    """Returns the families that best suit a kernel, given its rule's pattern elements and other kernels."""
    fits = {family.id: _fit(family, kernel, elements, others) for family in _families(project, path)}
    return sorted((name for name in fits if any(fits[name])), key=fits.__getitem__, reverse=True)[:_MOST_FAMILIES]


@memoized
def _families(project: Project, path: str) -> tuple[Family, ...]:
    return tuple(each for manifest in project.documents([path]) for each in manifest.models("family") if each.kernels)


def _fit(family: Family, kernel: Kernel, elements: _Elements, others: frozenset[Kernel]) -> tuple[bool, ...]:
    """Returns the signs that a kernel belongs in the family, as a sort key with the strongest sign first."""
    shared = [(op, weight) for op in family.ops for name in [base_of(op.op)] for own, weight in elements if own == name]
    return (
        any(each.module == kernel.module for each in family.kernels),
        any(weight in op.weight for op, weight in shared),
        any(not (weight and op.weight) or weight in op.weight for op, weight in shared),
        bool(shared),
        not others.isdisjoint(family.kernels),
    )


@memoized_last(_MOST_KEPT)
def _joining(project: Project, path: str, name: str, kernel: Kernel) -> Fix:
    """Returns the fix that adds a kernel to a family. It is memoized because every rule with the kernel gets it."""
    [manifest] = project.documents([path])
    part, item = next((part, item) for part, item in manifest.items("family") if item.model and item.id == name)
    typed = next(typed for typed in typed_root(part.checked, manifest.format).walk() if typed.node is item.view.table)
    edits, family = _append(part, typed, "kernels", str(kernel)), item.model
    is_mixed = any(point.unit not in (None, family.unit) for point in family.points)
    if is_mixed and family.unit and item.view.child("kernel_compute"):
        unit = {key: value for key, value in family.unit._asdict().items() if value}
        edits += pairs_into(part.entry.text, typed.child("kernel_compute"), {str(kernel): unit})
    return Fix(f"Add {quote(kernel)} to the family {quote(name)}", in_file(manifest, part, edits))


def _new_family(target: FixTarget, manifest: Document, kernel: Kernel, rule: View) -> dict[Any, Any]:
    drafter = Drafter(target.project, manifest)
    ops, pipelines = {}, {}
    for element in rule.tables("pattern"):
        if op := element.get("op"):
            op += f":{element.get('format')}" if element.get("format") else ""
            weight = {"weight": [element.get("weight")]} if element.get("weight") else {}
            ops[op], pipelines[op] = {"op": op, **weight}, drafter.pipeline(op, element)
    taken = {name for each in owners_for(target.project, manifest).manifests for name in each.names("family")}
    names = (kernel.func + (f"_{count}" if count > 1 else "") for count in range(1, len(taken) + 2))
    source = f"{manifest.path.rpartition('/')[0]}/{kernel.module}.cu"
    stated = {
        "id": next(name for name in names if name not in taken),
        "kernels": [str(kernel)],
        "rows": (rule.get("rows") or [])[:2],
        "op": list(ops.values()),
        "point": [{"values": {}, "how": "instantiation", "files": [source]}],
    }
    return drafter.family({key: value for key, value in stated.items() if value}, pipelines)


def add_exemption(target: FixTarget, remedy: AddExemption) -> Iterator[Fix]:
    hardware = target.project.document(remedy.hardware_path)
    table = hardware and hardware.table("tensor_core_policy")
    if not (hardware and table):
        return
    part, name = table[0], target.item and target.item.id
    policy = typed_root(part.checked, hardware.format).child("tensor_core_policy")
    exemption = remedy.exemption
    draft = {
        "ops": list(exemption.ops),
        "modes": list(exemption.modes),
        "rows": list(exemption.rows),
        "kernels": list(map(str, exemption.kernels)),
        "kind": exemption.kind,
        "reason": f"{TODO}: why this stays off tensor cores",
    }
    changes = in_file(hardware, part, _append(part, policy, "exempt", draft))
    yield Fix(f"Draft an exemption for {quote(name)} in {hardware.path}", changes, is_preferred=True)


def _append(part: Part, table: TypedNode, key: str, item: Any) -> list[Edit]:
    array = table.node.value.get(key)
    if isinstance(array, Array):
        return append(part.entry.text, array, (*table.names, key), item)
    return pairs_into(part.entry.text, table, {key: [item]})
