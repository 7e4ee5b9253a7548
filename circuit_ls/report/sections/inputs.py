"""This module reports what a report was made from."""

import shlex

from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.records import Device
from circuit_ls.formats.schema.wording import counted
from circuit_ls.model.settings import on_class
from circuit_ls.planner.cost.execution import format_rows, fp4_costing
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.report import Report
from circuit_ls.report.document import Inline, Paragraph, Section, paragraph, prose, table
from circuit_ls.report.figures import shortest


def command(given: Deployment) -> str:
    """Returns the command that writes the report. It holds no path, so a report is the same on every machine."""
    checkpoint = "PATH" if given.model.only_by_path else given.model.label
    flags = ["--checkpoint", checkpoint, "--hardware", given.device.id, "--precision", given.model.precision]
    return f"circuit-ls plan {shlex.join(flags)}"


def inputs(report: Report) -> Section:
    given, device = report.deployment, report.deployment.device
    native = ", ".join(f"{device.mma_family}.{kind}" for kind in device.native_kinds)
    rows: dict[str, str | Inline] = {
        "model": given.model.label,
        "checkpoint": given.model.checkpoint,
        "formats": prose(given.model.formats),
        "device": _device(device),
        "tensor cores": f"{device.mma_family} (fast path); native: {native}",
        "roofline": _roofline(given),
        "FP4 costing": fp4_costing(device, given.executions),
        "class chain": " -> ".join(given.project.planning_chain(given.class_name)),
        "rules": _rules(given),
        "kernel sources": prose(given.kernels.describe()),
        "settings from the class": _class_settings(given),
        "policy": _policy(given),
    }
    return Section("inputs", "Inputs", [table("|", rows.items()), *(Paragraph(prose(note)) for note in report.notes)])


def formats(report: Report) -> Section:
    lead = paragraph("Every format stays as the model has it. Each row says how the device multiplies one pair.")
    found = format_rows(report.deployment.executions)
    rows = [(row.pair, row.weight, row.activation, str(row.nodes), row.execution) for row in found]
    pairs = table("pair | weight | activation | nodes: | execution", rows, key_columns=3)
    return Section("formats", "Declared formats on this device", [lead, pairs])


def _device(device: Device) -> str:
    facts = [
        device.arch,
        f"CC {device.compute_capability}",
        f"{device.sm_count} SMs",
        f"{device.memory_gib:.1f} GiB {device.memory_type} visible",
        f"{shortest(device.memory_bandwidth_gbps)} GB/s",
        "L2 unpublished" if device.l2_mb is None else f"L2 {shortest(device.l2_mb)} MB",
        f"{device.smem_per_sm_kb} KB smem/SM",
        f"cluster {device.max_cluster}",
        f"TMEM {device.tmem_per_sm_kb} KB/SM",
    ]
    return f"{device.name} ({', '.join(facts)})"


def _roofline(given: Deployment) -> str:
    device = given.device
    derived = f"; derived, not published: {', '.join(device.derived)}" if device.derived else ""
    datasheet = f"datasheet ceiling (sources {', '.join(device.sources)}{derived})"
    basis = f"measured achievable ({device.measured})" if given.rates.is_measured else datasheet
    bandwidth, bf16, fp8, nvfp4, context = map(shortest, given.rates.roofline)
    peaks = f"DRAM {bandwidth} GB/s, BF16 {bf16} / FP8 {fp8} / NVFP4 {nvfp4} TFLOPS"
    return f"{basis}: {peaks}; KV context {context} tokens per sequence (assumption)"


def _rules(given: Deployment) -> str:
    files = given.project.rule_set(given.class_name).files
    if not files:
        return "none: no FUSIONS.toml serves the class, so every node is a placeholder"
    routes = f" and {counted(len(given.routes), 'runtime route')}" if given.routes else ""
    return f"{len(given.rules)} rules{routes} from {' + '.join(files)}"


def _class_settings(given: Deployment) -> str:
    pairs = " ".join(f"{key}={value}" for key, value in sorted(on_class(given.model, given.hardware).changed.items()))
    source = f"{hardware_path(given.device.class_name)} [defaults]"
    return f"{pairs} ({source})" if pairs else "none: the class changes no setting of the model"


def _policy(given: Deployment) -> Inline:
    pairs = {key: f"{key}={value}" for key, value in sorted(given.settings.items())}
    if not given.model.origins:
        return [f"{' '.join(pairs.values())} (stated by the recipe)"]
    return prose("; ".join(f"{pair} ({given.model.origins[key]})" for key, pair in pairs.items()))
