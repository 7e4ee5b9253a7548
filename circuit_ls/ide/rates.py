"""This module reads the peaks and ridge points of a device or a `[roofline]`. An unusable figure is None."""

import math
from typing import NamedTuple

from circuit_ls.formats.devices import PLANNED_PEAKS
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.codes import TOML_SYNTAX
from circuit_ls.formats.schema.types import NUM
from circuit_ls.syntax.nodes import TomlNode
from circuit_ls.syntax.scalars import line_end

_ROOFLINE_PEAKS = {"bf16": "bf16_tflops", "fp8": "fp8_tflops", "nvfp4": "nvfp4_tflops"}


class Peak(NamedTuple):
    format: str
    node: TomlNode | None
    tflops: float | None
    ridge: float | None

    @property
    def is_absent(self) -> bool:
        """Returns true if the peak is 0, which says that the device has no instruction for the format."""
        return self.node is not None and self.node.kind in NUM.kinds and self.node.value == 0


class StatedRates(NamedTuple):
    gbps: float | None
    peaks: list[Peak]  # The peaks that plans use come first.


def figure(table: View, key: str) -> float | None:
    node = table.table.value.get(key)
    if node is None or node.kind not in NUM.kinds or not 0 < node.value < math.inf:
        return None
    # The parser keeps the `3` of `3,350` or `3 350` and reports the rest, so such a number cannot be trusted.
    rest = range(node.end, line_end(table.checker.text, node.end))
    is_cut_short = any(found.code == TOML_SYNTAX.name and found.place.start in rest for found in table.checker.findings)
    return None if is_cut_short else float(node.value)


def device_rates(device: View) -> StatedRates:
    gbps, peaks = figure(device, "memory_bandwidth_gbps"), device.child("peak_tflops")
    names = dict.fromkeys((*PLANNED_PEAKS, *peaks.table.value)) if peaks else {}
    return StatedRates(gbps, [_peak(name, peaks, name, gbps) for name in names if peaks])


def roofline_rates(roofline: View) -> StatedRates:
    gbps = figure(roofline, "dram_gbps")
    return StatedRates(gbps, [_peak(name, roofline, key, gbps) for name, key in _ROOFLINE_PEAKS.items()])


def _peak(name: str, table: View, key: str, gbps: float | None) -> Peak:
    tflops = figure(table, key)
    ridge = tflops * 1e3 / gbps if tflops and gbps else 0
    return Peak(name, table.table.value.get(key), tflops, ridge if 0 < ridge < math.inf else None)


def ridge_text(ridge: float) -> str:
    return f"{ridge:.1f}" if 1 <= ridge < 1e9 else f"{ridge:.3g}"
