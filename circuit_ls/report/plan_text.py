"""This module writes a plan as text, group by group, in the format of the engine's stored plans."""

from collections.abc import Iterator

from circuit_ls.control_characters import on_one_line
from circuit_ls.formats.records import Route, Rule
from circuit_ls.planner.deployment import ModelOnClass
from circuit_ls.planner.fusion.grouping import FusedGroup, is_placeholder
from circuit_ls.planner.fusion.launches import ServedRun, served_runs, times
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.kernels.required_pipeline import PipelineValue, RequiredPipeline
from circuit_ls.report.document import CodeSpan, Ref, text_of
from circuit_ls.report.sections.estimates import route_spans


def plan_text(planned: ModelOnClass, primary: Plan) -> str:
    lines = []
    for plan in primary.with_arms:
        if plan.route:
            lines += ["", _route(plan.route), ""]
        lines += [*_header(planned, plan), *_body(plan)]
    return "".join(f"{on_one_line(line)}\n" for line in lines)


def _route(route: Route) -> str:
    texts = (f"`{text_of(span)}`" if isinstance(span, CodeSpan | Ref) else span for span in route_spans(route))
    return " ".join(f"# runtime route {''.join(texts)}".splitlines())


def _header(planned: ModelOnClass, plan: Plan) -> Iterator[str]:
    model, run, graph = planned.model, plan.run, plan.graph
    yield f"# circuit plan: {graph.arch} {run.mode} n={run.rows}"
    yield f"# recipe: {model.recipe.id if model.recipe else 'none (formats as the checkpoint declares them)'}"
    yield f"# checkpoint: {model.checkpoint}"
    yield f"# target: {planned.class_name}/{model.target.model or '(none)'}/{model.target.quant}"
    yield f"# settings: {' '.join(f'{key}={value}' for key, value in sorted(plan.settings.items()))}"
    yield f"# opt-in levers: {' '.join(sorted(model.levers)) or 'none'}"
    if run.table:
        yield f"# row table: {run.table}"
    yield f"digest: {plan.digest}"
    copies = f"  copies: {plan.copy_count}" if plan.copy_count else ""
    edges = f"{plan.fused_edge_count} fused, {plan.materialized_edge_count} materialized"
    yield f"groups: {plan.group_count}  launches: {plan.launch_count}{copies}  edges: {edges}"
    grouping = plan.grouping
    given = [edge for edge in grouping.edges if grouping.group_of[graph.edges[edge].producer] < 0]
    if given:
        yield f"inputs: {', '.join(f'{graph.edges[edge].id} {grouping.stored[edge]}' for edge in given)}"


def _body(plan: Plan) -> Iterator[str]:
    nodes = plan.graph.nodes
    layer: int | None = -1
    for number, group in enumerate(plan.grouping.groups):
        first = nodes[group.nodes[0]]
        if first.layer != layer:
            layer = first.layer
            yield f"== {first.block}" if layer is None else f"== layer {layer} ({first.layer_kind})"
        members = ",".join(nodes[index].local for index in group.nodes)
        unit = plan.kernels.families.unit_label(group.rule.kernels)
        fields = [f"g{number:04}", first.id.rpartition(".")[0], f"[{members}]", *_launching(plan, group.rule)]
        yield " ".join([*fields, *_outputs(plan, group), *([f"compute={unit}"] if unit else [])])
        for index in group.nodes:
            if pipeline := plan.pipelines[index]:
                yield f"  {nodes[index].local}: {_pipeline(pipeline)}"


def _launching(plan: Plan, rule: Rule) -> Iterator[str]:
    if is_placeholder(rule):
        yield "(novel: no rule covers it)"
    elif rule.runs:
        yield from map(_served, served_runs(rule, plan.run))
    else:
        yield " + ".join(map(str, (*rule.kernels, *rule.comm))) or "(host)"
        if times(rule.repeat, plan.run.rows) != 1:
            yield f"x{times(rule.repeat, plan.run.rows)}"
    if rule.copies:
        yield f"+ copy x{times(rule.copies, plan.run.rows)}"
    proof = {"bit_identical": rule.microtest, "differs": rule.lever}.get(rule.numerics)
    yield f"{rule.numerics}({proof})" if proof else rule.numerics
    yield f"rule={rule.id}"


def _served(served: ServedRun) -> str:
    counts = [(kernel, served.times(word)) for kernel, word in served.selector.launches]
    parts = [f"{kernel}" if count == 1 else f"{kernel} x{count}" for kernel, count in counts]
    copies = served.times(served.selector.copies)
    return f"[{served.run}: {' + '.join([*parts, f'copy x{copies}'] if copies else parts)}]"


def _outputs(plan: Plan, group: FusedGroup) -> Iterator[str]:
    graph, grouping = plan.graph, plan.grouping
    names = {
        edge: graph.edges[edge].id.rpartition(".")[2] for node in group.nodes for edge in graph.nodes[node].outputs
    }
    if fused := [name for edge, name in names.items() if edge in grouping.fused]:
        yield f"fuses={{{','.join(fused)}}}"
    if written := [f"{name}:{grouping.stored[edge]}" for edge, name in names.items() if edge not in grouping.fused]:
        yield f"writes={{{','.join(written)}}}"


def _pipeline(pipeline: RequiredPipeline) -> str:
    inputs, outputs = (",".join(map(_value, side)) or "-" for side in (pipeline.inputs, pipeline.outputs))
    return (
        f"{inputs} -> [{' | '.join(f'{step} {_value(value)}' for step, value in pipeline.steps.items())}] -> {outputs}"
    )


def _value(value: PipelineValue) -> str:
    return f"{value.text} (rule)" if value.by_rule else value.text
