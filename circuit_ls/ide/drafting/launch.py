"""This module decides how a drafted rule launches its kernel, from the kernel's other rules and its family."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from circuit_ls.formats.records import Family, Kernel, Range, Rule
from circuit_ls.formats.schema.wording import counted, listed, quote
from circuit_ls.ide.drafting.insertions import unconfirmed
from circuit_ls.ide.drafts import TODO
from circuit_ls.planner.runs import PREFILL_MODES


class KernelUse:
    """Each key has a value that the registries give, or else a valid one with a `TODO` that says what to confirm."""

    def __init__(
        self, kernel: Kernel, family: Family | None, rules: Sequence[Rule], ops: Sequence[str], modes: Sequence[str]
    ) -> None:
        self.family, self.modes = family, modes
        # A prefill has emitters of its own, and its rules count the prompt's rows even where they run only the last.
        self.own = [
            rule
            for rule in rules
            if rule.kernels == (kernel,) and not rule.runs and _is_prefill(rule.modes) == _is_prefill(modes)
        ]
        self.alike = [rule for rule in self.own if [element.op for element in rule.pattern] == list(ops)]

    def keys(self, rows: Range) -> dict[str, Any]:
        return {
            "repeat": self._repeat(rows),
            "emitter": self._emitter(),
            "rows": self._rows(rows),
            "modes": self._modes(),
        }

    def numerics(self, is_fusion: bool) -> Any:
        """Returns `reference`, marked if in doubt. The other words need a microtest or lever that only the author
        knows.
        """
        stated = sorted({rule.numerics for rule in self.alike})
        if stated == ["reference"] or not (stated or is_fusion):
            return "reference"
        advice = (
            f"the kernel's other rules say {listed(stated, 'and')}" if stated else "compare it with the unfused ops"
        )
        return unconfirmed("reference", advice)

    def _repeat(self, rows: Range) -> Any:
        shown = max(map(_rows_in_a_launch, self.alike or self.own), default=None)
        most = min(filter(None, (shown, self.family.rows.hi if self.family else None)), default=rows.hi)
        repeat = "once" if most >= rows.hi else "per_row" if most == 1 else f"chunk{most}"
        if self.family is None:
            return unconfirmed(repeat, "say how many rows one launch takes")
        if repeat != "once" and all(rule.repeat != repeat for rule in self.alike):
            known = f"one launch is known to take {counted(most, 'row')}"
            return unconfirmed(repeat, f"{known}; confirm that the emitter loops over more")
        # A family's rows are those of its widest kernel.
        if shown is None and rows.hi > 1 and len(self.family.kernels) > 1:
            return unconfirmed(repeat, f"confirm that one launch of this kernel takes {rows.hi} rows")
        return repeat

    def _emitter(self) -> Any:
        in_these_modes = [rule for rule in self.alike if not set(rule.modes).isdisjoint(self.modes)]
        names = [name for name, _ in Counter(rule.emitter for rule in in_these_modes or self.alike).most_common()]
        if len(names) > 1:
            return unconfirmed(names[0], f"other rules launch this kernel with {listed(names[1:])}")
        return names[0] if names else TODO

    def _rows(self, rows: Range) -> Any:
        known = [rule.rows for rule in self.own] or ([self.family.rows] if self.family else [])
        if known and min(each.lo for each in known) <= rows.lo and rows.hi <= max(each.hi for each in known):
            return list(rows)
        return unconfirmed(list(rows), "the plans need these rows; keep those that the kernel serves")

    def _modes(self) -> Any:
        if self.family and self.family.modes and not set(self.modes) <= set(self.family.modes):
            only = listed(self.family.modes, "and")
            return unconfirmed(list(self.modes), f"the family {quote(self.family.id)} runs only in {only}")
        return list(self.modes)


def _is_prefill(modes: Sequence[str]) -> bool:
    return all(mode in PREFILL_MODES for mode in modes)


def _rows_in_a_launch(rule: Rule) -> int:
    return rule.rows.hi if rule.repeat == "once" else int(rule.repeat.partition("chunk")[2] or 1)
