"""This module cuts prefill into buckets, which are stretches of rows where the same rules and routes apply."""

from circuit_ls.formats.layout import fusions_path
from circuit_ls.formats.records import Route, Rule
from circuit_ls.formats.schema.wording import listed
from circuit_ls.planner.runs import PREFILL_MODES, Run
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

# Rules are mostly open at the top, so the last bucket needs an end. The engine's recipes stop here.
_USUAL_MOST_ROWS = 8192


@memoized
def buckets(project: Project, class_name: str, mode: str) -> tuple[range, ...]:
    rules, routes, _ = project.rule_set(class_name)
    entries: tuple[Rule | Route, ...] = (*rules, *routes)
    spans = [entry.rows for entry in entries if mode in entry.modes]
    most_rows = max([_USUAL_MOST_ROWS, *(span.lo for span in spans)])
    cuts = {1, *(span.lo for span in spans), *(span.hi + 1 for span in spans)}
    starts = sorted(cut for cut in cuts if 1 <= cut <= most_rows)
    return tuple(map(range, starts, [*starts[1:], most_rows + 1]))


def longest_pass(project: Project, class_name: str) -> int:
    """Returns the most tokens that one pass over a prompt takes. The engine cuts a longer prompt into passes."""
    mode = PREFILL_MODES[0]
    most = buckets(project, class_name, mode)[-1][-1]
    ends = (rule.rows.hi for rule in project.rule_set(class_name).rules if mode in rule.modes)
    return min(most, max(ends, default=most))


def bucket_runs(project: Project, class_name: str, mode: str) -> list[Run]:
    """Returns a run for each bucket, at its highest row count, which is where the engine fuses it."""
    return [Run(mode, bucket[-1]) for bucket in buckets(project, class_name, mode)]


@memoized
def classes_with_rules(project: Project, mode: str) -> tuple[str, ...]:
    """Returns the classes whose own FUSIONS.toml has a rule for the mode."""
    documents = {name: project.document(fusions_path(name)) for name in project.classes}
    return tuple(
        name for name, each in documents.items() if each and any(mode in rule.modes for rule in each.models("rule"))
    )


@memoized
def lacks_prefill_kernels(project: Project, class_name: str) -> bool:
    """Returns true if most kernels that only prefill rules name are in no family. If few are, those rules are wrong."""
    rules, manifest = project.rule_set(class_name).rules, project.manifest(class_name)
    if not (manifest and any(family.pipeline is not None for family in manifest.families)):
        return False  # No pipeline check is made, so none could miss the kernels.
    of_decode = {kernel for rule in rules if set(rule.modes).difference(PREFILL_MODES) for kernel in rule.kernels}
    of_prefill = {kernel for rule in rules for kernel in rule.kernels} - of_decode
    in_families = of_prefill.intersection(kernel for family in manifest.families for kernel in family.kernels)
    return 2 * len(in_families) < len(of_prefill)


def unchecked_prefill_note(*class_names: str) -> str:
    return (
        f"The kernel families of {listed(class_names, 'and')} lack the prefill kernels, so prefill is planned without "
        "the pipeline check and the tensor-core audit; the engine would refuse these plans."
    )


@memoized
def prefill_note(project: Project) -> str | None:
    """Returns one note for all the classes whose prefill is planned unchecked."""
    classes = dict.fromkeys(name for mode in PREFILL_MODES for name in classes_with_rules(project, mode))
    lacking = [name for name in classes if lacks_prefill_kernels(project, name)]
    return unchecked_prefill_note(*lacking) if lacking else None
