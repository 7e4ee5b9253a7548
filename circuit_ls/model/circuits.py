"""This module joins a circuit file with the libraries that it includes."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from circuit_ls.formats.circuits import codes
from circuit_ls.formats.circuits.circuits import CIRCUIT, Circuit
from circuit_ls.formats.circuits.expressions import ROWS
from circuit_ls.formats.circuits.names import CIRCUITS
from circuit_ls.formats.circuits.parallel import parallel_dim
from circuit_ls.formats.circuits.templates import LIBRARY, Template, template
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.contents import (
    BUILT_IN,
    Contents,
    contents,
    file_names,
    file_path,
    own_errors,
    root_of,
    valid_contents,
)
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

_DimUses = Iterator[tuple[KeyPath, list[str]]]


BUILT_IN_NOTE = f"This checkout has no circuit in {CIRCUITS}/, so the plan uses the built-in circuits of circuit-ls."


def circuits_root(project: Project) -> str:
    """Returns the root to read circuits from. A checkout without circuits is planned with the built-in ones."""
    return "" if file_names(project, CIRCUIT, "") else BUILT_IN


def named_file(project: Project, format_: Format, name: KeyPath, root: str = "") -> Contents:
    """Returns the file that a value names. Raises if it is absent, or has an error that spoils all of it."""
    known, path = file_names(project, format_, root), file_path(format_, name.value, root)
    file = contents(project, path) if name.value in known else None
    if file is None:
        raise refusal(name.unknown(codes.FILE_NOT_FOUND, f"there is no {quote(path)}", known))
    if is_foreign(file, format_):
        raise refusal(name.finding(codes.FILE_NOT_FOUND, f"{quote(path)} has none of the keys of a circuit"))
    if file.is_broken():
        raise refusal(*own_errors(project, path))
    return file


def is_foreign(file: Contents, format_: Format) -> bool:
    return bool(format_.marks) and not any(map(file.at.has, format_.marks))


def named_circuit(project: Project, arch: KeyPath) -> Circuit:
    """Returns the circuit that a recipe or a config map names."""
    root = root_of(arch.path) or circuits_root(project)
    return circuit(project, named_file(project, CIRCUIT, arch, root).at.path)


@memoized
def circuit(project: Project, path: str) -> Circuit:
    file = valid_contents(project, path)
    at = KeyPath(path, (), {key: value for key, value in file.at.value.items() if key != "block"})
    includes = {name.value: name for name in at.items("include")}
    files = [*(named_file(project, LIBRARY, name, root_of(path)) for name in includes.values()), file]
    findings: list[Finding[KeyPath | Place]] = [*_repeated_includes(at)]
    holders: dict[str, Contents] = {}
    for holder, name in ((each, name) for each in files for name in sorted(each.at.value.get("block", ()))):
        if (first := holders.setdefault(name, holder)) is not holder:
            message = f"the block {quote(name)} is already defined"
            findings.append(_name_at(holder, name).finding(codes.DUPLICATE, message, other=_name_at(first, name)))

    layout = at.child("layout")
    switched = _switched_uses(at)
    uses = [*_uses(at.child("prologue"), *layout.entries("blocks").values(), at.child("epilogue")), *switched]
    used = {name: holders[name] for name, _ in uses if name in holders}
    # An unknown key may be the one that uses a block, so no block counts as unused in a file that has one.
    own = {name: _name_at(file, name) for name in file.at.entries("block") if not file.has_unknown_keys}
    findings += [
        use.unknown(codes.UNKNOWN_BLOCK, f"there is no block {quote(name)}", holders, name)
        for name, use in uses
        if name not in holders
    ] or [
        name_at.finding(codes.UNUSED_BLOCK, f"the circuit never uses its block {quote(name)}")
        for name, name_at in own.items()
        if name not in used
    ]
    findings += _unlisted_dims(at, _layout_dim_uses(at))

    templates: dict[str, Template] = {}
    block_findings: list[Finding[KeyPath | Place]] = []
    for name, holder in used.items():
        if holder.is_broken("block", name):
            block_findings += own_errors(project, holder.at.path, "block", name)
        elif unlisted := _unlisted_dims(at, _dim_uses(built := _template(project, holder.at.path, name))):
            block_findings += unlisted
        else:
            templates[name] = built
    if findings:
        raise refusal(*findings, *block_findings)
    parallel = {name: parallel_dim(each) for name, each in at.entries("parallel").items()}
    paths, switched_blocks = tuple(each.at.path for each in files), frozenset(name for name, _ in switched)
    return Circuit(at, paths, templates, tuple(block_findings), own, switched_blocks, parallel)


@memoized
def _template(project: Project, path: str, name: str) -> Template:
    return template(_block(project, path, name))


@memoized
def _block(project: Project, path: str, name: str) -> KeyPath:
    """Returns one block's values. It is memoized so that an edit to one block does not rebuild the others."""
    return valid_contents(project, path).at.child("block").child(name)


def _name_at(file: Contents, name: str) -> KeyPath:
    return file.at.child("block").key(name)


def _uses(*lists: KeyPath) -> list[tuple[str, KeyPath]]:
    return [(use.value, use) for each in lists for use in each.items()]


def _switched_uses(at: KeyPath) -> list[tuple[str, KeyPath]]:
    """Returns the blocks that count as used whether or not a model has them."""
    layout = at.child("layout")
    by_kind: list[Mapping[str, KeyPath]] = [layout.child("when").entries(switch) for switch in layout.entries("when")]
    by_kind += [layout.child("prefix").entries("blocks")] if layout.has("prefix") else []
    lists = [blocks for table in (*by_kind, layout.entries("at")) for blocks in table.values()]
    drafts = _uses(at.child("draft"), *at.entries("draft_variant").values())
    return [*_uses(*lists), *((entry.partition("@")[0], use) for entry, use in drafts)]


def _repeated_includes(at: KeyPath) -> Iterator[Finding[KeyPath]]:
    seen: dict[str, KeyPath] = {}
    for name in at.items("include"):
        if seen.setdefault(name.value, name) is not name:
            yield name.finding(codes.DUPLICATE, f"{quote(name.value)} is already included")


def _unlisted_dims(circuit: KeyPath, uses: _DimUses) -> list[Finding[KeyPath]]:
    dims = dict.fromkeys(circuit.value["dims"])
    return [
        at.unknown(codes.UNKNOWN_DIM, f"{quote(name)} is not in `dims` of {circuit.path}", dims, name)
        for at, names in uses
        for name in dict.fromkeys(names)
        if name not in dims
    ]


def _switches(holders: Iterable[KeyPath], switch_key: str | None, table_key: str) -> _DimUses:
    """Yields the dims that switches use. `switch_key` holds a switch, and `table_key` a table keyed by switches."""
    for holder in holders:
        switches = [holder.child(switch_key)] if switch_key and holder.has(switch_key) else []
        switches += [holder.child(table_key).key(switch) for switch in holder.entries(table_key)]
        yield from ((switch, [switch.value.removeprefix("!")]) for switch in switches)


def _layout_dim_uses(at: KeyPath) -> _DimUses:
    layout = at.child("layout")
    yield from chain(_switches([at], "draft_when", "draft_variant"), _switches([layout], None, "when"))
    if layout.has("prefix"):
        count = layout.child("prefix").child("count")
        yield count, [count.value]


def _dim_uses(template: Template) -> _DimUses:
    yield from _switches((node.at for node in template.nodes), "when", "params_when")
    for output in (output for node in template.nodes for output in node.outputs):
        yield output.at.child("shape"), [name for name in output.rows.names + output.dim.names if name != ROWS]
    for state in template.states:
        yield state.shape_at, [name for size in state.sizes for name in size.names]
