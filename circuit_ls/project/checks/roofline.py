"""This module checks that a measured `[roofline]` is within the datasheet, and matches the engine's documents."""

from collections.abc import Iterator
from functools import partial

from circuit_ls.formats.devices import is_usable
from circuit_ls.formats.families.file import FAMILIES
from circuit_ls.formats.layout import DEVICES_PATH, folder_class
from circuit_ls.formats.records import Device
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.findings import (
    Code,
    Finding,
    Place,
    SetValue,
    finding,
)
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.checks import check
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.memo import memoized
from circuit_ls.project.overlays import measured_on
from circuit_ls.project.roofline import datasheet_rates
from circuit_ls.project.snapshot import Project

_code = partial(Code, file="KERNEL_FAMILIES.toml", severity="warning")
_PAGE = "KERNEL-PERF.md"
_UNITS = {"dram_gbps": "GB/s", "bf16_tflops": "TFLOPS", "fp8_tflops": "TFLOPS", "nvfp4_tflops": "TFLOPS"}

NOT_QUOTED = _code(
    "roofline-not-quoted",
    f"Where the checkout has `{_PAGE}`, that page has each rate of `[roofline]` in bold, as `**900.0 GB/s**`.",
    "dram_gbps = 910.0",
    "dram_gbps = 900.0",
)
ABOVE_DATASHEET = _code(
    "roofline-above-datasheet",
    "No kernel is faster than the device's datasheet allows. A measured rate above it is a typo, or in another unit, "
    "and makes every estimate too good.",
    "dram_gbps = 9000.0",
    "dram_gbps = 900.0",
)


def _rates(document: Document) -> Iterator[tuple[str, float, Place]]:
    for part, roofline in document.items("roofline"):
        yield from ((key, node.value, part.place(node)) for key in _UNITS if (node := roofline.view.node(key)))


@check(FAMILIES)
def rates_are_quoted(project: Project, document: Document) -> Iterator[Finding]:
    page = project.answer(_PAGE)
    if isinstance(page, str) and folder_class(document.path) == reference_class(project):
        for key, rate, place in _rates(document):
            if (quoted := f"**{rate:.1f} {_UNITS[key]}**") not in page:
                yield finding(NOT_QUOTED, place, f"`{_PAGE}` does not quote {quote(key)} as {quote(quoted)}; update it")


@check(FAMILIES)
def rates_are_within_the_datasheet(project: Project, document: Document) -> Iterator[Finding]:
    devices = _measured_devices(project, folder_class(document.path))
    if not devices or measured_on(document) != folder_class(document.path):
        return
    for key, rate, place in _rates(document):
        limit, device = max((dict(zip(_UNITS, datasheet_rates(each), strict=True))[key], each.id) for each in devices)
        if is_usable(limit) and rate > limit:
            message = f"{quote(key)} is {rate}, above the {limit:g} {_UNITS[key]} of the datasheet of {quote(device)}"
            yield finding(
                ABOVE_DATASHEET, place, message, remedies=(SetValue(limit, title="Use the datasheet's figure"),)
            )


@memoized
def _measured_devices(project: Project, class_name: str) -> tuple[Device, ...]:
    """Returns the class's measured devices, or all if none is measured, or none if one has an error."""
    document = project.document(DEVICES_PATH)
    items = [
        item for item in (document.unplaced_items("device") if document else ()) if item.view.get("class") == class_name
    ]
    if not all(item.is_clean for item in items):
        return ()
    return tuple(item.model for item in items if item.model.measured) or tuple(item.model for item in items)
