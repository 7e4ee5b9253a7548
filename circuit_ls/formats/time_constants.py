"""This module holds the constants of the expected time, and the circuit-ls.toml table that overrides them."""

from collections.abc import Mapping
from typing import NamedTuple

from circuit_ls.formats.layout import CONFIG_PATH
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import TableShape, optional
from circuit_ls.formats.schema.types import MapOf, Number, Text
from circuit_ls.limits import LARGEST_FIGURE, SMALLEST_FIGURE


class TimeConstants(NamedTuple):
    bandwidth_efficiency: float
    compute_efficiency: float
    link_efficiency: float
    launch_us: float
    collective_us: float


# `make fit` prints these. They are fitted to the measured runs of NVIDIA's aiconfigurator.
FITTED = TimeConstants(0.811, 0.784, 0.412, 4.34, 6.73)
# This is the error on runs of other models, devices and engines, which the fit has never seen.
MEDIAN_ERROR = 0.125

BAD_CONSTANT = Code(
    "config-bad-constant",
    "An efficiency is a fraction above 0 and at most 1, and a fixed cost is a number of microseconds from 0.",
    "bandwidth_efficiency = 90",
    "bandwidth_efficiency = 0.9",
    file=CONFIG_PATH,
)

_EFFICIENCY = Number(BAD_CONSTANT, lambda share: SMALLEST_FIGURE <= share <= 1, "above 0 and at most 1")
_MICROSECONDS = Number(BAD_CONSTANT, lambda time: 0 <= time <= LARGEST_FIGURE, "0 or more")
_CONSTANTS = TableShape(
    "a device's constants",
    [
        optional("bandwidth_efficiency", _EFFICIENCY, "The share of the memory bandwidth that kernels reach."),
        optional("compute_efficiency", _EFFICIENCY, "The share of a unit's peak that kernels reach."),
        optional("link_efficiency", _EFFICIENCY, "The share of the link's bandwidth that collectives reach."),
        optional("launch_us", _MICROSECONDS, "What each launch or copy costs, in microseconds."),
        optional("collective_us", _MICROSECONDS, "What each collective costs besides its bytes, in microseconds."),
    ],
)
EXPECTED_TIME = optional(
    "expected_time",
    MapOf(_CONSTANTS, Text(names="device")),
    "For each device listed, constants of the expected time that replace the fitted ones.",
)


def overrides_in(config: Document | None, device: str) -> Mapping[str, float]:
    """Returns the constants that the config sets for a device, leaving out any value that has an error."""
    tables = [item.view.child(device) for _, item in config.items(EXPECTED_TIME.name)] if config else []
    stated = {name: table.get(name) for table in tables if table for name in TimeConstants._fields}
    return {name: float(value) for name, value in stated.items() if value is not None}
