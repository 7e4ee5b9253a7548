"""This module computes the engine's digest of a plan, which is the SHA-256 of a text in a fixed form."""

import hashlib

from circuit_ls.formats.records import Rule
from circuit_ls.planner.fusion.grouping import Grouping
from circuit_ls.planner.fusion.launches import ServedRun, served_runs
from circuit_ls.planner.runs import Run


def plan_digest(grouping: Grouping, run: Run) -> str:
    graph, rules = grouping.shapes.graph, {rule.id: rule for rule, _ in grouping.taken}
    lines = [f"metrale-circuit-plan schema=2\nplan arch={graph.arch} mode={run.mode} rows={run.rows}\n"]
    if run.table:
        lines.append(f"table {run.table}\n")
    heads = {id: _hashed_rule(rule) for id, rule in rules.items()}
    runs = {id: "".join(map(_hashed_run, served_runs(rule, run))) for id, rule in rules.items()}
    node_id = [node.id for node in graph.nodes].__getitem__
    lines += [
        f"group {number} {heads[rule.id]} nodes=[{','.join(map(node_id, nodes))}]\n{runs[rule.id]}"
        for number, (rule, nodes) in enumerate(grouping.groups)
    ]
    group_of, stored, fused = grouping.group_of, grouping.stored, grouping.fused
    for index in grouping.edges:
        edge = graph.edges[index]
        extent = f"rows={edge.rows.text} dim={edge.dim.text}={edge.dim_value}"
        state = f"F{group_of[edge.producer]}" if index in fused else "M"
        lines.append(f"edge {edge.id} stored={stored[index]} {extent} state={state}\n")
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def hashed_rules(grouping: Grouping) -> set[str]:
    """Returns what the digest holds of each chosen rule. Two plans in which these differ have different digests."""
    return {_hashed_rule(rule) for rule, _ in grouping.taken}


def _hashed_rule(rule: Rule) -> str:
    numerics = {
        "reference": "Reference",
        "bit_identical": f'BitIdentical {{ microtest: "{rule.microtest}" }}',
        "differs": f'Differs {{ lever: "{rule.lever}" }}',
    }[rule.numerics]
    kernels = ",".join(map(str, rule.kernels))
    copies = f" copies={rule.copies}" if rule.copies else ""
    return f"kernels=[{kernels}] repeat={rule.repeat}{copies} emitter={rule.emitter} numerics={numerics}"


def _hashed_run(served: ServedRun) -> str:
    (k, n, contiguous), selector = served
    launches = ",".join(f"{kernel}*{times}" for kernel, times in selector.launches)
    flag = "true" if contiguous else "false"
    return f"  run k={k} n={n} contiguous={flag} launches=[{launches}] copies={selector.copies or 'none'}\n"
