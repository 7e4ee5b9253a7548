"""This module holds a device's rates, which say how fast it moves bytes, multiplies, launches and exchanges."""

from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.errors import Message, RefusedError
from circuit_ls.formats.devices import PEAK_PAIRS, PLANNED_PEAKS, is_usable
from circuit_ls.formats.layout import CONFIG_PATH, DEVICES_PATH
from circuit_ls.formats.records import Device, Roofline
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Part
from circuit_ls.formats.time_constants import FITTED, TimeConstants, overrides_in
from circuit_ls.limits import LARGEST_FIGURE, SMALLEST_FIGURE
from circuit_ls.planner.kernels.available import no_families
from circuit_ls.project.memo import memoized_last
from circuit_ls.project.places import position
from circuit_ls.project.roofline import Basis, basis_of
from circuit_ls.project.snapshot import Project

CUDA_CORES = "fp32"
NVLINK = "NVLink"
# An SM has 128 lanes with one multiply-add a cycle, at about 2 GHz.
_TFLOPS_PER_SM = 0.5
# This is a network of 200 Gb/s.
_ASSUMED_LINK_GBPS = 25.0
_DEVICE_FIGURES = ("memory_bandwidth_gbps", "memory_gb_datasheet", "memory_gib_visible", "usable_fraction")


class Exchange(NamedTuple):
    op: str
    ranks: int
    payload: int  # This is the size in bytes of the output of one call of the collective.
    calls: int


class GroupWork(NamedTuple):
    bytes: float
    flops: tuple[tuple[str, float], ...]  # Each count comes after the name of the peak that it runs at.
    launches: int  # Copies count as launches.
    exchanges: tuple[Exchange, ...] = ()


class Peaks(NamedTuple):
    """Each peak is in FLOPs a microsecond."""

    bf16: float
    fp8: float
    nvfp4: float
    fp32: float


class Interconnect(NamedTuple):
    name: str  # A note calls the link by this name.
    gbps: float  # This is the rate in one direction.
    most_ranks: int | None = None
    measured: bool = False  # A measured rate is that of the payload, whatever goes over the wire.


class Rates(NamedTuple):
    """The roofline has the engine's ceilings. The other fields are for the expected time."""

    roofline: Roofline
    is_measured: bool  # This is false if the roofline is that of the datasheet.
    constants: TimeConstants
    overridden: tuple[str, ...]  # The user's circuit-ls.toml sets these constants.
    bytes_per_us: float
    peaks: Peaks
    links: tuple[Interconnect, ...]  # The best link comes first.

    def time_us(self, work: GroupWork) -> float:
        compute_us = 0.0
        for peak, flops in work.flops:
            compute_us += flops / getattr(self.peaks, peak)
        busy_us = max(work.bytes / self.bytes_per_us, compute_us) + sum(map(self._exchange_us, work.exchanges))
        return work.launches * self.constants.launch_us + busy_us

    def link(self, ranks: int) -> Interconnect:
        return next(link for link in self.links if ranks <= (link.most_ranks or ranks))

    def _exchange_us(self, exchange: Exchange) -> float:
        """Returns a collective's time. In a ring, a rank sends all but its own part once to gather, and twice to
        reduce.
        """
        op, ranks, payload, calls = exchange
        link = self.link(ranks)
        sent = payload if link.measured else payload * (ranks - 1) / ranks * (2 if op == "all_reduce" else 1)
        return calls * (self.constants.collective_us + sent / (link.gbps * self.constants.link_efficiency * 1e3))


@memoized_last(64)
def rates_of(project: Project, device: Device, fitted: TimeConstants = FITTED) -> Rates:
    """Returns the device's rates. A class's measured figure replaces the fitted one, and circuit-ls.toml overrides
    both.
    """
    basis = _checked_basis(project, device)
    overrides = overrides_in(project.document(CONFIG_PATH), device.id)
    hardware = project.hardware(device.class_name)
    constants, links = fitted, _links(device)
    if basis.measured is not None:
        constants = constants._replace(bandwidth_efficiency=1.0, compute_efficiency=1.0)
    if hardware and (measured := hardware.collective) and is_usable(measured.latency_us) and is_usable(measured.gbps):
        constants = constants._replace(link_efficiency=1.0, collective_us=measured.latency_us)
        links = (Interconnect("the class's measured `[collective]`", measured.gbps, measured=True),)
    constants, roofline = constants._replace(**overrides), basis.roofline
    tensor_cores = (roofline.bf16_tflops, roofline.fp8_tflops, roofline.nvfp4_tflops)
    # No class measures its CUDA cores, so their peak is always a datasheet's.
    cuda_cores = _cuda_core_tflops(device) * overrides.get("compute_efficiency", fitted.compute_efficiency)
    tflops = (*(peak * constants.compute_efficiency for peak in tensor_cores), cuda_cores)
    bytes_per_us = roofline.dram_gbps * constants.bandwidth_efficiency * 1e3
    peaks = Peaks(*(peak * 1e6 for peak in tflops))
    return Rates(roofline, basis.measured is not None, constants, tuple(overrides), bytes_per_us, peaks, links)


def _checked_basis(project: Project, device: Device) -> Basis:
    basis = basis_of(project, device)
    if basis is None:
        raise no_families(device.class_name)
    for part, table, key in _figures(project, device, basis):
        node = table.table.value.get(key)
        if node is None or (node.value == 0 and key in PEAK_PAIRS):
            continue
        if not is_usable(node.value):
            raise RefusedError(
                Message(
                    position(project, part.place(node)),
                    f": `{key}` is {node.value}, which gives no estimate for the "
                    f"device `{device.id}`; it must be above 0, between {SMALLEST_FIGURE:g} and {LARGEST_FIGURE:g}",
                )
            )
    return basis


def _figures(project: Project, device: Device, basis: Basis) -> Iterator[tuple[Part, View, str]]:
    devices = project.document(DEVICES_PATH)
    for part, item in devices.items("device") if devices else ():
        if item.id == device.id and (peaks := item.view.child("peak_tflops")):
            yield from ((part, item.view, key) for key in _DEVICE_FIGURES)
            yield from ((part, peaks, key) for key in PLANNED_PEAKS)
    if basis.measured is not None:
        for part, item in project.family_documents(device.class_name)[-1].items("roofline"):
            yield from ((part, item.view, key) for key in Roofline._fields)


def _cuda_core_tflops(device: Device) -> float:
    stated = device.peak_tflops.get(CUDA_CORES, 0)
    return stated if is_usable(stated) else _TFLOPS_PER_SM * max(device.sm_count, 1)


def _links(device: Device) -> tuple[Interconnect, ...]:
    """Returns the device's links at half of their published rates, because a datasheet counts both directions."""
    published = [(NVLINK, device.nvlink_gbps, device.nvlink_domain_gpus), ("PCIe", device.pcie_gbps, None)]
    links = [Interconnect(name, gbps / 2, ranks) for name, gbps, ranks in published if gbps and is_usable(gbps)]
    return (*links, Interconnect("an assumed network (the profile has no link for so many)", _ASSUMED_LINK_GBPS))
