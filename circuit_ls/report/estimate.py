"""This module writes the assessments of several devices, as a table and as JSON."""

from collections.abc import Callable, Mapping, Sequence

from circuit_ls.formats.devices import is_usable
from circuit_ls.formats.schema.wording import counted
from circuit_ls.formats.time_constants import MEDIAN_ERROR
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.planner.assessment import Assessment, Load
from circuit_ls.planner.compare.devices import DeviceComparison
from circuit_ls.report.document import Block, Bullets, DataTable, Paragraph, Ref, Section, Span, paragraph, prose, table
from circuit_ls.report.figures import gigabytes, milliseconds, uncovered
from circuit_ls.report.json_output import assessment_fields, dumped
from circuit_ls.report.sections.expected import ACCURACY, capacity_text
from circuit_ls.report.serving import load_verdict, short_verdict

Prices = Mapping[str, float]  # Each device's id has the price of an hour, in US dollars.

_SECONDS_AN_HOUR = 3600
_KEY_COLUMNS = {"device", "TP", "C"}
# Without these columns, the verdict on each device is in view in a half-width panel.
_NOT_IN_A_PANEL = ("TP", "C", "no rule", "roofline ms", "fits")


def estimate_text(comparison: DeviceComparison, prices: Prices) -> str:
    from circuit_ls.report.terminal import render_text

    rows, model = comparison.rows, comparison.model
    caches = " or ".join(dict.fromkeys(f"{row.kv_bytes_per_token:.0f}" for row in rows))
    sizes = f"{gigabytes(rows[0].weight_bytes)} GB of weights, and {caches} bytes of KV cache a token"
    return render_text(
        [Paragraph(prose(note)) for note in comparison.missing_settings],
        [paragraph(f"{model.title}: {sizes}."), *assumptions(comparison)],
        [estimate_table(rows, prices)],
        [*warnings(rows), *(Paragraph(prose(note)) for note in comparison.notes)],
    )


def assumptions(comparison: DeviceComparison) -> list[Block]:
    contexts = " or ".join(dict.fromkeys(tokens_text(row.context) for row in comparison.rows))
    time = f"one decode step at a context of {contexts}"
    if requests := comparison.requests:
        sizes = f"{tokens_text(requests.prompt)} tokens in and {tokens_text(requests.output)} out"
        time = f"the time per output token with {sizes}, the other requests' prefill included"
    how = "without speculation"
    if speculation := comparison.speculation:
        time = time.replace("one decode step", "the time per token")
        how = f"when each step drafts {counted(speculation.draft, 'token')} and yields {speculation.accepted:g}"
    return [paragraph(f'"Expected" is {time}, {how}. These are {ACCURACY}.')]


def warnings(rows: Sequence[Assessment]) -> list[Block]:
    """Gives the first reason for each refused row. Rows that have the same reason share a line."""
    reasons: dict[str, dict[str, list[str]]] = {}
    for row in (row for row in rows if not row.servable):
        device = row.device.id if row.ranks == 1 else f"{row.ranks} x {row.device.id}"
        reasons.setdefault(load_verdict(row), {}).setdefault(device, []).append(str(row.concurrency))
    items = []
    for reason, counts in reasons.items():
        alike: dict[str, list[str]] = {}
        for device, each in counts.items():
            alike.setdefault(", ".join(each), []).append(device)
        where = "; ".join(f"{', '.join(devices)} at C={each}" for each, devices in alike.items())
        items.append([f"{where}: ", *prose(reason)])
    lead = paragraph("The time of a refused row is what it could reach once that is put right.")
    return [lead, Bullets(items)] if items else []


def estimate_table(rows: Sequence[Assessment], prices: Prices, leave_out: Sequence[str] = ()) -> DataTable:
    """Leaves out a column in which no row has a figure."""
    columns: dict[str, Callable[[Assessment], Span | None]] = {
        "device": lambda row: Ref("device", row.device.id),
        "TP:": lambda row: str(row.ranks),
        "C:": lambda row: str(row.concurrency),
        "no rule:": lambda row: uncovered(row.uncovered_share, bool(row.uncovered_sites)),
        "expected ms:": lambda row: milliseconds(row.expected_us, 2),
        "step ms:": lambda row: milliseconds(row.step_us, 2) if row.step_us != row.expected_us else None,
        "first token ms:": lambda row: milliseconds(row.first_token_us, 1) if row.first_token_us else None,
        "roofline ms:": lambda row: milliseconds(row.roofline_us, 2),
        "tok/s:": lambda row: _figure(row.tokens_per_second),
        "per user:": lambda row: _figure(row.tokens_per_second_per_user),
        "tok/s/W:": lambda row: _figure(_tokens_per_joule(row)),
        "tok/$:": lambda row: _figure(_tokens_per_dollar(row, prices)),
        "fits": lambda row: "yes" if row.fits else "no",
        "max C:": lambda row: capacity_text(row.most_sequences),
        "engine": lambda row: short_verdict(row.blockers),
    }
    cells = {title: list(map(cell, rows)) for title, cell in columns.items() if title.rstrip(":") not in leave_out}
    shown = {title: [cell or "-" for cell in column] for title, column in cells.items() if any(column)}
    return table(
        " | ".join(shown), zip(*shown.values(), strict=True), key_columns=len(_KEY_COLUMNS.difference(leave_out))
    )


def estimate_json(comparison: DeviceComparison, prices: Prices) -> str:
    requests, speculation = comparison.requests, comparison.speculation
    return dumped(
        model=comparison.model.label,
        precision=comparison.model.precision,
        prompt=requests and requests.prompt,
        output=requests and requests.output,
        draft=speculation and speculation.draft,
        accepted=speculation and speculation.accepted,
        median_error=MEDIAN_ERROR,
        notes=[*comparison.missing_settings, *comparison.notes],
        not_estimated=comparison.failures,
        rows=[_row(row, comparison, prices) for row in comparison.rows],
    )


def _row(row: Assessment, comparison: DeviceComparison, prices: Prices) -> dict[str, object]:
    fields = assessment_fields(row)
    fields["tokens_per_second_per_watt"] = _tokens_per_joule(row)
    fields["tokens_per_dollar"] = _tokens_per_dollar(row, prices)
    if comparison.speculation:
        fields["step_ms"] = row.step_us / 1e3
    if comparison.requests:
        fields["first_token_ms"] = row.first_token_us and row.first_token_us / 1e3
    return fields


def _tokens_per_joule(row: Assessment) -> float | None:
    """Returns the tokens per joule if all the devices draw their power limit, or None if that is unknown."""
    watts = row.device.tdp_w
    return row.tokens_per_second / (row.ranks * watts) if watts and is_usable(watts) else None


def _tokens_per_dollar(row: Assessment, prices: Prices) -> float | None:
    price = prices.get(row.device.id)
    return row.tokens_per_second * _SECONDS_AN_HOUR / (row.ranks * price) if price else None


def _figure(value: float | None) -> str | None:
    """Gives about three digits, or the whole number."""
    if value is None:
        return None
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}"


def devices_section(comparison: DeviceComparison, load: Load) -> Section:
    rows = [row for row in comparison.rows if row.concurrency == load.run.rows]
    blocks: list[Block] = []
    if rows:
        blocks += [estimate_table(rows, {}, leave_out=_NOT_IN_A_PANEL), *assumptions(comparison), *warnings(rows)]
    blocks += [Paragraph(prose(f"Not estimated: {failure}")) for failure in comparison.failures]
    title = f"Every device at C={load.run.rows}" + (f", {tokens_text(load.context)} context" if load.context else "")
    return Section("devices", title, blocks)
