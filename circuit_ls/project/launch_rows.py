"""This module finds the rules that give a kernel more rows in one launch than its family says that it takes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from circuit_ls.formats.records import Family, Kernel, Rule
from circuit_ls.formats.schema.wording import counted, quote
from circuit_ls.limits import MAX_ROWS
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project


class OversizedLaunch(NamedTuple):
    """This holds no place, so it is equal in two versions of a project unless the finding itself has changed."""

    rule: str
    rows: int
    kernel: Kernel
    family: str
    family_rows: int

    def __str__(self) -> str:
        return (
            f"the rule {quote(self.rule)} launches {quote(self.kernel)} once for up to {self.rows} rows, "
            f"but its family {quote(self.family)} takes {counted(self.family_rows, 'row')} in a launch"
        )


@memoized
def oversized_launches(project: Project, class_name: str) -> tuple[OversizedLaunch, ...]:
    """Returns one for each such rule that the class has or inherits, judged by the class's own families."""
    manifest = project.manifest(class_name)
    families = {kernel: family for family in (manifest.families if manifest else ()) for kernel in family.kernels}
    return tuple(each for rule in project.rule_set(class_name).rules for each in _oversized(rule, families))


def _oversized(rule: Rule, families: Mapping[Kernel, Family]) -> Iterator[OversizedLaunch]:
    # A prefill rule with no upper bound only says that a prompt may have any length, and nothing of one launch.
    takes_any_prompt = rule.rows.hi >= MAX_ROWS and all(mode.startswith("prefill") for mode in rule.modes)
    listed = [kernel for kernel in rule.kernels if kernel in families]
    if rule.repeat == "once" and listed and not takes_any_prompt:
        kernel = min(listed, key=lambda each: families[each].rows.hi)
        if (family := families[kernel]).rows.hi < rule.rows.hi:
            yield OversizedLaunch(rule.id, rule.rows.hi, kernel, family.id, family.rows.hi)
