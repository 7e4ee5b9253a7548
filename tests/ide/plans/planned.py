"""Plans the example project, or another, with edits."""

from circuit_ls.formats.schema.findings import Code
from circuit_ls.ide.plans import codes
from circuit_ls.ide.plans.anchors import placed
from circuit_ls.ide.plans.planning import plan_stages
from circuit_ls.planner.choice import choose
from tests.checking import text_of, with_texts
from tests.history import with_edit
from tests.needs import REPOSITORY

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
OVERLAY = "kernels/b200/common/FUSIONS.toml"
FAMILIES = "kernels/hopper/common/KERNEL_FAMILIES.toml"
HARDWARE = "kernels/hopper/HARDWARE.toml"
DEVICES = "kernels/DEVICES.toml"
INSTANCES = "kernels/circuits/INSTANCES.toml"
TRACE = "docs/kernel-perf/traces/dense-8b-speculative--h100-sxm--illustrative.toml"

PLAN_CODES = {each.name: each for each in vars(codes).values() if isinstance(each, Code)}


def planned(texts, root=REPOSITORY):
    project = with_texts(texts, root)
    return project, {stage.name: stage for stage in plan_stages(project, lambda: choose(project))}


def edited(path, entry, old, new, root=REPOSITORY):
    return {path: with_edit(text_of(path, root), entry, old, new)}


def findings(texts, root=REPOSITORY):
    """The code, underlined text and message of each."""
    project, stages = planned(texts, root)
    found = placed(project, [finding for stage in stages.values() for finding in stage.findings])
    return [(each.code, project.files.read(each.place.path)[slice(*each.place[1:])], each.message) for each in found]
