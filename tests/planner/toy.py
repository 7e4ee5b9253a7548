"""A tiny project, built from Python values, whose rules, families, nodes and device a test chooses."""

import tomlkit

from circuit_ls.model.model import ModelRef
from circuit_ls.planner.fusion.grouping import is_placeholder
from circuit_ls.planner.report import costed_plan, report_of
from circuit_ls.planner.runs import PLANNED_MODES, Run
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from circuit_ls.report.plan_text import plan_text
from tests.planner.deployments import deployed, verdicts

MODEL = ModelRef("toy/recipe", "recipe")
CHECKPOINT = "toy/model"
DECODE = Run("decode", 1)
HIDDEN = 128
SETTINGS = {"activation_quantization": "adaptive", "kv_cache_dtype": "bf16", "ssm_h_dtype": "f32", "speed": "fast"}
DIMS = {"hidden": HIDDEN, "vocab": 1000, "q_heads": 4, "kv_heads": 2, "head_dim": 32, "experts": 8, "top_k": 2}
DEVICE = {
    "id": "gpu",
    "name": "Toy GPU",
    "class": "base",
    "arch": "sm_1",
    "compute_capability": "1.0",
    "sm_count": 1,
    "memory_type": "HBM",
    "memory_gb_datasheet": 1,
    "memory_bandwidth_gbps": 1,
    "smem_per_sm_kb": 1,
    "tmem_per_sm_kb": 0,
    "mma_family": "mma_sync",
    "max_cluster": 1,
    "derived": [],
    "sources": [],
    "usable_fraction": 0.5,
    "usable_why": "half",
    "peak_tflops": {"bf16": 0.01, "fp8": 0, "fp4_nvfp4": 0},
    "native_mma": {"bf16_bf16": True},
}


def node(id, op, *inputs, format="bf16", **keys):
    """Its one output has its id as a name."""
    base, _, role = op.partition(":")
    if base in ("linear", "expert_gate_up", "expert_down"):
        keys = {"binding": [f"{{L}}.{id}"], **({"role": role} if role else {}), **keys}
    return {
        "id": id,
        "op": base,
        "in": list(inputs),
        "out": [{"edge": id, "format": format, "shape": "n x hidden"}],
    } | keys


NODES = [
    node("norm", "rms_norm", "x"),
    node("up", "linear:gate_up", "norm"),
    node("act", "silu_mul", "up"),
    node("add", "residual_add", "x", "act"),
]


def element(op, **keys):
    base, _, role = op.partition(":")
    return {"op": base, **({"role": role} if role else {}), **keys}


def kernel(name):
    return {"module": "k", "func": name}


def rule(id, *pattern, **keys):
    """Its kernel is `k::<id>`."""
    return {
        "id": id,
        "pattern": [element(item) if isinstance(item, str) else item for item in pattern],
        "kernels": [kernel(id)],
        "repeat": "once",
        "emitter": "launch",
        "rows": [1, 4096],
        "modes": list(PLANNED_MODES),
        "numerics": "reference",
        "priority": 10,
        "cite": "none",
    } | keys


def point(values=None, **keys):
    return {"values": values or {}, "how": "copy", "files": ["crates/k.rs"]} | keys


def family(id, *ops, **keys):
    """Its kernel is `k::<id>`."""
    return {
        "id": id,
        "description": id,
        "compute": "cuda_core",
        "kernels": [f"k::{id}"],
        "rows": [1, 4096],
        "op": [{"op": op} if isinstance(op, str) else op for op in ops],
        "point": [point()],
    } | keys


def _circuit(nodes, outputs):
    embed = {"stream_out": "embed", "node": [node("embed", "embed")]}
    layer = {"stream_in": "x", "stream_out": nodes[-1]["id"], "outputs": list(outputs), "node": list(nodes)}
    head = {"stream_in": "x", "outputs": ["last"], "node": [node("last", "final_norm", "x")]}
    return {
        "arch": "toy",
        "description": "toy",
        "layer_module": "layers.{i}",
        "include": [],
        "dims": ["hidden"],
        "prologue": ["embed"],
        "epilogue": ["head"],
        "draft": [],
        "layout": {"kind": "list", "blocks": {"full_attention": ["b"]}},
        "block": {"embed": embed, "b": layer, "head": head},
    }


def texts(
    rules=(),
    families=(),
    *,
    nodes=NODES,
    outputs=(),
    layers=2,
    routes=(),
    settings=SETTINGS,
    levers=(),
    dims=DIMS,
    formats=("bf16", "bf16"),
    devices=({},),
    guards=(),
    hardware=None,
    legacy=(),
    files=None,
):
    recipe = {
        "recipe": MODEL.id,
        "checkpoint": CHECKPOINT,
        "arch": "toy",
        "target": "base/toy/nvfp4",
        "layer_kinds": "A" * layers,
        "dims": dims,
        "precision": "toy",
        "golden": False,
        "plans": {"decode": [1]},
        "policy": {"settings": settings, "opt_in_levers": list(levers)},
    }
    precision = [{"match": "*", "weight": formats[0], "activation": formats[1]}]
    roofline = {"dram_gbps": 2, "bf16_tflops": 1, "fp8_tflops": 2, "nvfp4_tflops": 4, "context_tokens": 100}
    manifest = {"hardware": "base", "roofline": roofline, "family": list(families), "legacy_path": list(legacy)}
    registry = {"compiled": "", "sources": {}, "guard": list(guards), "device": [DEVICE | one for one in devices]}
    versioned = {
        "base/common/FUSIONS.toml": {"rule": list(rules), "runtime": list(routes)},
        "base/common/KERNEL_FAMILIES.toml": manifest,
        "circuits/toy.toml": _circuit(nodes, outputs),
        "circuits/INSTANCES.toml": {"instance": [recipe]},
        "circuits/precision/toy.toml": {"checkpoint": CHECKPOINT, "tier": "toy", "linear": precision},
    }
    tables = {path: {"schema": 1, **table} for path, table in versioned.items()}
    tables["DEVICES.toml"] = {"schema_version": 1, **registry}
    tables["base/HARDWARE.toml"] = {"hardware": {"arch": "sm_1"}, **(hardware or {})}
    return {f"kernels/{path}": tomlkit.dumps(table) for path, table in tables.items()} | (files or {})


def sources(*kernels, **modules):
    """CUDA files for `files`: `k.cu` with these kernels, and further modules by stem."""
    modules = {"k": "".join(f"__global__ void {name}() {{}}\n" for name in kernels)} | modules
    target = {"kernels/base/toy/MODEL.toml": "", "kernels/base/toy/nvfp4/KERNEL.toml": ""}
    return target | {f"kernels/base/common/{stem}.cu": text for stem, text in modules.items()}


class Toy:
    def __init__(self, *arguments, **keys):
        self.project = Project(MemoryFiles(texts(*arguments, **keys)))

    def deployment(self, device="gpu"):
        return deployed(self.project, MODEL.id, device)

    def plan(self, run=DECODE, device="gpu"):
        return self.deployment(device).plan(run)

    def result(self, run=DECODE, device="gpu"):
        return costed_plan(self.deployment(device), run)

    def verdict(self, rule, run=DECODE):
        return verdicts(self.plan(run))[rule]

    def report(self, device="gpu"):
        return report_of(self.deployment(device))

    def text(self, run=DECODE, device="gpu"):
        return plan_text(self.deployment(device), self.plan(run, device))

    def refusals(self):
        return self.plan().refusals

    def groups(self, run=DECODE):
        """Counts the groups of each `<rule> <block> [<members>]`, leaving out the placeholders."""
        sites = (site for site in self.plan(run).sites if not is_placeholder(site.rule))
        return {f"{site.rule.id} {site.label}": site.groups for site in sites}

    def gap(self, site, run=DECODE):
        return next(row for row in self.result(run).gaps if row.site == site)
