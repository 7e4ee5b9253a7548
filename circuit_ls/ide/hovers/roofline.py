"""This module describes the roofline of a device, and of a manifest's `[roofline]`."""

from circuit_ls.formats.devices import PLANNED_PEAKS
from circuit_ls.formats.layout import DEVICES_PATH, class_of
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.vocabulary import MMA_KINDS, NATIVE_KINDS
from circuit_ls.ide import markup
from circuit_ls.ide.owners import written
from circuit_ls.ide.rates import Peak, StatedRates, device_rates, figure, ridge_text, roofline_rates
from circuit_ls.project.roofline import measuring_manifest
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import CodeSpan, Inline, joined
from circuit_ls.report.figures import mark, shortest

_UNKNOWN = "unknown"


def device_card(project: Project, document: Document, device: View) -> str:
    name, manifest = written(device, "name"), _measuring(project, device)
    title = markup.labelled("Device", CodeSpan(written(device, "id") or "?"), f" · {name}" if name else "")
    rates, measured = device_rates(device), manifest and manifest.table("roofline")
    if measured:
        place = markup.where(project, measured[0].place(measured[1].table))
        basis = [
            markup.labelled("Measured:", _bandwidth(roofline_rates(measured[1])), ", at ", place, ". Plans use these."),
            _peaks(roofline_rates(measured[1])),
            markup.labelled("Datasheet:", _bandwidth(rates)),
        ]
    elif manifest:
        basis = [markup.labelled("Measured:", _UNKNOWN), markup.labelled("Datasheet:", _bandwidth(rates))]
    else:
        basis = [markup.labelled("Datasheet:", _bandwidth(rates), mark(measured=False))]
    facts = _facts(device) + _other_peaks(rates)
    if not manifest and device.has("measured"):
        facts.append(
            [CodeSpan("measured"), " has no effect: the class has no ", CodeSpan("[roofline]"), " measured on it."]
        )
    return markup.card(title, *basis, _peaks(rates), markup.bullets(facts), *_sources(document, device))


def roofline_card(project: Project, document: Document, roofline: View) -> str:
    rates, devices = roofline_rates(roofline), project.document(DEVICES_PATH)
    users = [
        device.view
        for _, device in (devices.items("device") if devices else ())
        if _measuring(project, device.view) is document
    ]
    name, tokens = class_of(document.path), figure(roofline, "context_tokens")
    title = markup.labelled("Roofline", "of class ", CodeSpan(name)) if name else markup.labelled("Roofline")
    blocks = [title, markup.labelled("Measured:" if users else "Stated:", _bandwidth(rates)), _peaks(rates)]
    if tokens and roofline.node("context_tokens"):
        blocks.append(markup.text(f"Decode estimates assume a context of {shortest(tokens)} tokens."))
    if not users:
        blocks.append(markup.doc("No device takes these rates as `measured`, so plans use datasheet figures."))
    for device in users if devices else ():
        source: Inline = ["Measurements: ", written(device, "measured")]
        datasheet: Inline = [f"Datasheet: {_bandwidth(device_rates(device))}"]
        blocks.append(
            markup.labelled("Device", CodeSpan(written(device, "id") or "?"), " is planned with these rates.")
        )
        blocks.append(markup.bullets([source, datasheet, *_facts(device)]))
    return markup.card(*blocks)


def _measuring(project: Project, device: View) -> Document | None:
    name = written(device, "class")
    return measuring_manifest(project, name) if name and written(device, "measured") is not None else None


def _bandwidth(rates: StatedRates) -> str:
    return f"bandwidth {shortest(rates.gbps)} GB/s" if rates.gbps else f"bandwidth {_UNKNOWN}"


def _peaks(rates: StatedRates) -> str | None:
    """Returns a table of only the peaks that plans use, because an editor shows about ten lines."""
    rows = [_row(peak) for peak in rates.peaks[: len(PLANNED_PEAKS)]]
    return markup.figures(("Format", "Peak", "Ridge"), rows) if rows else None


def _other_peaks(rates: StatedRates) -> list[Inline]:
    others = [_row(peak) for peak in rates.peaks[len(PLANNED_PEAKS) :] if not peak.is_absent]
    listed = ", ".join(f"{name} {tflops} (ridge {ridge.removesuffix(' FLOP/byte')})" for name, tflops, ridge in others)
    return [[f"Other peaks: {listed}"]] if others else []


def _row(peak: Peak) -> tuple[str, str, str]:
    if peak.is_absent:
        return peak.format, "none", "–"
    tflops = f"{shortest(peak.tflops)} TFLOPS" if peak.tflops else _UNKNOWN
    return peak.format, tflops, f"{ridge_text(peak.ridge)} FLOP/byte" if peak.ridge else _UNKNOWN


def _facts(device: View) -> list[Inline]:
    return [["Usable memory: ", _memory(device)], ["Native instructions: ", *_instructions(device)]]


def _instructions(device: View) -> Inline:
    family, native = device.get("mma_family"), device.child("native_mma")
    if not (family and native):
        return [_UNKNOWN]
    kinds = {kind for pair, kind in NATIVE_KINDS.items() if native.get(pair)}
    return joined(", ", (CodeSpan(f"{family}.{kind}") for kind in MMA_KINDS if kind in kinds)) or ["none"]


def _memory(device: View) -> str:
    is_visible = not device.lacks("memory_gib_visible")
    gib, share = (
        figure(device, "memory_gib_visible" if is_visible else "memory_gb_datasheet"),
        figure(device, "usable_fraction"),
    )
    if not (gib and share and share <= 1):
        return _UNKNOWN
    basis = "that the driver shows" if is_visible else "on the datasheet"
    return f"{gib * share:.1f} GiB, {100 * share:g}% of the {shortest(gib)} GiB {basis}"


def _sources(document: Document, device: View) -> list[str]:
    cited: list[Inline] = [
        [CodeSpan(item.value), ": ", citation_of(document, item.value) or _UNKNOWN] for item in device.items("sources")
    ]
    derived = [CodeSpan(item.value) for item in device.items("derived")]
    blocks = [markup.text("Worked out, not published: ", *joined(", ", derived))] if derived else []
    return [*blocks, markup.labelled("Sources"), markup.bullets(cited)] if cited else blocks


def citation_of(devices: Document, source: str) -> str | None:
    part = devices.part_with("sources")
    sources = part and part.checked.root.child("sources")
    return written(sources, source) if sources else None
