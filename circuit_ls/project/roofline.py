"""This module chooses between measured and datasheet rates for a device's estimates."""

from typing import NamedTuple

from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import Device, Roofline
from circuit_ls.formats.schema.document import Document
from circuit_ls.project.overlays import measured_on
from circuit_ls.project.snapshot import Project


class Basis(NamedTuple):
    roofline: Roofline
    measured: str | None  # This says where the measurements are, and is None for datasheet figures.


def measuring_manifest(project: Project, class_name: str) -> Document | None:
    """Returns the class's own manifest if its figures were measured on this class, and otherwise None."""
    manifest = project.document(families_path(class_name))
    return manifest if manifest and measured_on(manifest) == class_name else None


def basis_of(project: Project, device: Device) -> Basis | None:
    """Returns a device's rates, or None if its class has no `[roofline]`, which always gives the context length."""
    manifests = project.family_documents(device.class_name)
    base = next(iter(manifests[-1].models("roofline")), None) if manifests else None
    if base is None:
        return None
    if device.measured is not None and measuring_manifest(project, device.class_name):
        return Basis(base, device.measured)
    return Basis(Roofline(*datasheet_rates(device), base.context_tokens), None)


def datasheet_rates(device: Device) -> tuple[float, float, float, float]:
    """Returns the bandwidth and the BF16, FP8 and NVFP4 peaks. A format without a peak gets the next wider one's."""
    bf16 = device.peak_tflops["bf16"]
    fp8 = device.peak_tflops["fp8"] or bf16
    return device.memory_bandwidth_gbps, bf16, fp8, device.peak_tflops["fp4_nvfp4"] or fp8
