"""This module lists the kernels that a user may name for a drafted rule."""

from typing import NamedTuple

from circuit_ls.formats.terms import base_of
from circuit_ls.project.snapshot import Project


class KernelChoice(NamedTuple):
    kernel: str
    family: str
    runs_op: bool


def kernel_choices(project: Project, device: str | None, op: str | None) -> list[KernelChoice]:
    """Returns the kernels of the device's class, or of all classes. Those whose family runs the op come first."""
    classes = [each.class_name for each in project.devices if each.id == device] or project.classes
    choices: dict[str, KernelChoice] = {}
    for manifest in filter(None, map(project.manifest, classes)):
        for family in manifest.families:
            runs_op = op is not None and any(base_of(each.op) == base_of(op) for each in family.ops)
            for kernel in map(str, family.kernels):
                choices.setdefault(kernel, KernelChoice(kernel, family.id, runs_op))
    return sorted(choices.values(), key=lambda each: (not each.runs_op, each.kernel))
