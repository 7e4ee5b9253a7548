"""A fusion at a run's rows: its launches, its digest and its summary."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.formats import row_table
from circuit_ls.formats.records import Rule, Selector
from circuit_ls.planner.fusion.fuser import Fusion
from circuit_ls.planner.fusion.grouping import Grouping, is_placeholder
from circuit_ls.planner.fusion.selection import selectors
from circuit_ls.planner.results import PlanSummary, SiteGroups
from circuit_ls.planner.runs import Run
from circuit_ls.project.memo import memoized_method


class Served(NamedTuple):
    """One run of a row table, with the selector that a `per_run` rule gives it."""

    run: row_table.Run
    selector: Selector

    def times(self, word: str | None) -> int:
        k, n, _ = self.run
        return {None: 0, "once": 1, "per_seq": n, "per_row": k * n, "per_seq_row_but_last": (k - 1) * n}[word]


@dataclass(frozen=True, eq=False)
class Plan:
    fusion: Fusion
    run: Run

    def served(self, rule: Rule) -> list[Served]:
        table = self.run.table
        if not (table and rule.runs):
            return []
        return [Served(run, chosen) for run, chosen in zip(table.runs, selectors(rule, table), strict=True) if chosen]

    def times(self, word: str | None) -> int:
        """The count of a `repeat` or `copies`."""
        rows = self.run.rows
        if word and word.startswith("chunk"):
            return -(-rows // int(word.removeprefix("chunk")))
        return {None: 0, "per_run": 0, "once": 1, "per_row": rows, "per_row_but_last": rows - 1}[word]

    def launches(self, rule: Rule) -> int:
        """Of one group."""
        if rule.runs:
            return sum(one.times(launch.times) for one in self.served(rule) for launch in one.selector.launches)
        return (len(rule.kernels) + len(rule.comm)) * self.times(rule.repeat)

    def copies(self, rule: Rule) -> int:
        if rule.runs:
            return sum(one.times(one.selector.copies) for one in self.served(rule))
        return self.times(rule.copies)

    def differs_from(self, other: "Plan") -> bool:
        """Whether the digests differ. They are seldom computed for this."""
        if self.fusion.grouping is other.fusion.grouping and self.run == other.run:
            return False
        return self._hashed_rules() != other._hashed_rules() or self.digest != other.digest

    @property
    def summary(self) -> PlanSummary:
        grouping = self.fusion.grouping
        return PlanSummary(
            digest=self.digest,
            groups=sum(grouping.counts.values()),
            placeholders=sum(site.groups for site in self.sites if site.placeholder),
            launches=self.launch_count,
            copies=self.copy_count,
            fused_edges=len(grouping.fused),
            materialized_edges=len(grouping.edges) - len(grouping.fused),
            materialized_bytes=self.materialized_bytes,
            sites=self.sites,
            refusals=self.fusion.refusals,
            notes=self.notes,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note for rule in self._rules().values() for note in _unmodelled(rule))

    @property
    def why_digest_is_unknown(self) -> str | None:
        """The engine hashes `stream` and `scratch` in a form that circuit-ls does not know."""
        for rule in self._rules().values():
            if key := "stream" if rule.stream != "main" else "scratch" if rule.scratch else None:
                return f"the rule `{rule.id}` has `{key}`, so the engine's digest cannot be computed"
        return None

    @property
    def launch_count(self) -> int:
        return sum(self.launches(rule) * len(matches.chains) for rule, matches in self.fusion.grouping.taken)

    @property
    def copy_count(self) -> int:
        return sum(self.copies(rule) * len(matches.chains) for rule, matches in self.fusion.grouping.taken)

    @cached_property
    def sites(self) -> tuple[SiteGroups, ...]:
        return tuple(
            SiteGroups(*row[:-1], row.groups * self.launches(rule)) for rule, row in _sites(self.fusion.grouping)
        )

    @cached_property
    def materialized_bytes(self) -> int:
        graph, total = self.fusion.shapes.graph, 0
        for edge, count in self.fusion.grouping.materialized:
            # The engine fuses without sizing an edge, so one that has no size must not stop the plan.
            with suppress(RefusedError):
                total += count * graph.edge_bytes(edge, self.run.rows)
        return total

    @cached_property
    def digest(self) -> str:
        shapes, grouping, rules = self.fusion.shapes, self.fusion.grouping, self._rules()
        lines = [
            f"metrale-circuit-plan schema=2\nplan arch={shapes.graph.arch} mode={self.run.mode} rows={self.run.rows}\n"
        ]
        if self.run.table:
            lines.append(f"table {self.run.table}\n")
        heads = {id: _hashed_rule(rule) for id, rule in rules.items()}
        runs = {id: "".join(map(_hashed_run, self.served(rule))) for id, rule in rules.items()}
        node_id = [node.id for node in shapes.graph.nodes].__getitem__
        lines += [
            f"group {number} {heads[rule.id]} nodes=[{','.join(map(node_id, nodes))}]\n{runs[rule.id]}"
            for number, (rule, nodes) in enumerate(grouping.groups)
        ]
        edges, group_of, stored, fused = shapes.graph.edges, grouping.group_of, grouping.stored, grouping.fused
        lines += [
            f"edge {edges[index].id} stored={stored[index]} {shapes.extents[index]} state="
            + (f"F{group_of[edges[index].producer]}\n" if index in fused else "M\n")
            for index in grouping.edges
        ]
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def _rules(self) -> dict[str, Rule]:
        """By id, in the order of their first launches."""
        return {group.rule.id: group.rule for group, _ in self.fusion.alike}

    def _hashed_rules(self) -> set[str]:
        return {_hashed_rule(rule) for rule, _ in self.fusion.grouping.taken}


@memoized_method(1)
def _sites(grouping: Grouping) -> list[tuple[Rule, SiteGroups]]:
    """Without the launches, which depend on the run."""
    rows: dict[tuple[str, str], tuple[Rule, SiteGroups]] = {}
    for (rule, indices), count in grouping.alike:
        shapes = [grouping.shapes.of[index] for index in indices]
        label = f"{shapes[0].node.block} [{','.join([shape.node.local for shape in shapes])}]"
        sites = [shape.site for shape in shapes]
        if known := rows.get((label, rule.id)):
            sites, count = [*known[1].sites, *sites], known[1].groups + count
        runner = rule.id, rule.kernels, rule.emitter, is_placeholder(rule)
        rows[label, rule.id] = rule, SiteGroups(label, tuple(dict.fromkeys(sites)), *runner, count, 0)
    return sorted(rows.values(), key=lambda pair: (pair[1].label, pair[1].runs_on, pair[1].rule))


def _hashed_rule(rule: Rule) -> str:
    numerics = {
        "reference": "Reference",
        "bit_identical": f'BitIdentical {{ microtest: "{rule.microtest}" }}',
        "differs": f'Differs {{ lever: "{rule.lever}" }}',
    }[rule.numerics]
    kernels = ",".join(map(str, rule.kernels))
    copies = f" copies={rule.copies}" if rule.copies else ""
    return f"kernels=[{kernels}] repeat={rule.repeat}{copies} emitter={rule.emitter} numerics={numerics}"


def _hashed_run(served: Served) -> str:
    (k, n, contiguous), selector = served
    launches = ",".join(f"{kernel}*{times}" for kernel, times in selector.launches)
    flag = "true" if contiguous else "false"
    return f"  run k={k} n={n} contiguous={flag} launches=[{launches}] copies={selector.copies or 'none'}\n"


def _unmodelled(rule: Rule) -> Iterator[str]:
    uses = [
        ("stream", rule.stream != "main", "its overlap is not costed, and the digest may differ from the engine's"),
        ("scratch", rule.scratch, "the digest may differ from the engine's"),
        ("elides", any(element.elides for element in rule.pattern), "the elided edges are counted as if produced"),
    ]
    for key, used, effect in uses:
        if used:
            yield f"The rule `{rule.id}` uses `{key}`, which the planner does not model: {effect}."
