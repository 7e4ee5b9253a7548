"""A plan as text, group by group, in the format of the engine's stored plans."""

from collections.abc import Iterator

from circuit_ls.control_characters import on_one_line
from circuit_ls.formats.records import Route, Rule
from circuit_ls.planner.class_planner import Planned
from circuit_ls.planner.fusion.grouping import Group, is_placeholder
from circuit_ls.planner.fusion.plan import Plan, Served
from circuit_ls.planner.kernels.required_pipeline import Required, Value
from circuit_ls.planner.setup import Setup
from circuit_ls.report.document import Code, Ref, text_of
from circuit_ls.report.sections.estimates import route_spans


def plan_text(setup: Setup, plans: list[Planned]) -> str:
    """`plans` are a run's primary plan and its arms."""
    lines = []
    for planned in plans:
        if planned.route:
            lines += ["", _route(planned.route), ""]
        lines += [*_header(setup, planned), *_body(setup, planned.plan)]
    return "".join(f"{on_one_line(line)}\n" for line in lines)


def _route(route: Route) -> str:
    texts = (f"`{text_of(span)}`" if isinstance(span, Code | Ref) else span for span in route_spans(route))
    return " ".join(f"# runtime route {''.join(texts)}".splitlines())


def _header(setup: Setup, planned: Planned) -> Iterator[str]:
    model, plan = setup.model, planned.plan
    run, summary, graph = plan.run, plan.summary, model.graph
    yield f"# circuit plan: {graph.arch} {run.mode} n={run.rows}"
    yield f"# recipe: {model.recipe.id if model.recipe else 'none (formats as the checkpoint declares them)'}"
    yield f"# checkpoint: {model.checkpoint}"
    yield f"# target: {setup.hardware.name}/{model.target.model or '(none)'}/{model.target.quant}"
    yield f"# settings: {' '.join(f'{key}={value}' for key, value in sorted(planned.settings.items()))}"
    yield f"# opt-in levers: {' '.join(sorted(model.levers)) or 'none'}"
    if run.table:
        yield f"# row table: {run.table}"
    yield f"digest: {summary.digest}"
    copies = f"  copies: {summary.copies}" if summary.copies else ""
    edges = f"{summary.fused_edges} fused, {summary.materialized_edges} materialized"
    yield f"groups: {summary.groups}  launches: {summary.launches}{copies}  edges: {edges}"
    grouping = plan.fusion.grouping
    given = [edge for edge in grouping.edges if grouping.group_of[graph.edges[edge].producer] < 0]
    if given:
        yield f"inputs: {', '.join(f'{graph.edges[edge].id} {grouping.stored[edge]}' for edge in given)}"


def _body(setup: Setup, plan: Plan) -> Iterator[str]:
    nodes, fusion = setup.model.graph.nodes, plan.fusion
    layer: int | None = -1
    for number, group in enumerate(fusion.grouping.groups):
        first = nodes[group.nodes[0]]
        if first.layer != layer:
            layer = first.layer
            yield f"== {first.block}" if layer is None else f"== layer {layer} ({first.layer_kind})"
        members = ",".join(nodes[index].local for index in group.nodes)
        unit = setup.available.families.unit_label(group.rule)
        fields = [f"g{number:04}", first.id.rpartition(".")[0], f"[{members}]", *_launching(plan, group.rule)]
        yield " ".join([*fields, *_outputs(plan, group), *([f"compute={unit}"] if unit else [])])
        for index in group.nodes:
            if pipeline := fusion.pipelines[index]:
                yield f"  {nodes[index].local}: {_pipeline(pipeline)}"


def _launching(plan: Plan, rule: Rule) -> Iterator[str]:
    if is_placeholder(rule):
        yield "(novel: no rule covers it)"
    elif rule.runs:
        yield from map(_served, plan.served(rule))
    else:
        yield " + ".join(map(str, (*rule.kernels, *rule.comm))) or "(host)"
        if plan.times(rule.repeat) != 1:
            yield f"x{plan.times(rule.repeat)}"
    if rule.copies:
        yield f"+ copy x{plan.times(rule.copies)}"
    proof = {"bit_identical": rule.microtest, "differs": rule.lever}.get(rule.numerics)
    yield f"{rule.numerics}({proof})" if proof else rule.numerics
    yield f"rule={rule.id}"


def _served(served: Served) -> str:
    counts = [(kernel, served.times(times)) for kernel, times in served.selector.launches]
    parts = [f"{kernel}" if count == 1 else f"{kernel} x{count}" for kernel, count in counts]
    copies = served.times(served.selector.copies)
    return f"[{served.run}: {' + '.join([*parts, f'copy x{copies}'] if copies else parts)}]"


def _outputs(plan: Plan, group: Group) -> Iterator[str]:
    graph, grouping = plan.fusion.shapes.graph, plan.fusion.grouping
    names = {
        edge: graph.edges[edge].id.rpartition(".")[2] for node in group.nodes for edge in graph.nodes[node].outputs
    }
    if fused := [name for edge, name in names.items() if edge in grouping.fused]:
        yield f"fuses={{{','.join(fused)}}}"
    if written := [f"{name}:{grouping.stored[edge]}" for edge, name in names.items() if edge not in grouping.fused]:
        yield f"writes={{{','.join(written)}}}"


def _pipeline(pipeline: Required) -> str:
    inputs, outputs = (",".join(map(_value, side)) or "-" for side in (pipeline.inputs, pipeline.outputs))
    return (
        f"{inputs} -> [{' | '.join(f'{step} {_value(value)}' for step, value in pipeline.steps.items())}] -> {outputs}"
    )


def _value(value: Value) -> str:
    return f"{value.text} (rule)" if value.by_rule else value.text
