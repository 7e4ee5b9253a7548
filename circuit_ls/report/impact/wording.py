"""This module holds the short phrases that the sections of the page share."""

from collections.abc import Iterable, Sequence

from circuit_ls.formats.schema.wording import counted
from circuit_ls.planner.runs import Job
from circuit_ls.report.document import CodeSpan, Inline, Span, joined
from circuit_ls.report.figures import milliseconds

MOST_ITEMS, _MOST_NAMES = 10, 8
SEE_JSON: Inline = ["; ", CodeSpan("circuit-ls diff --format json"), " lists all."]


def duration(microseconds: float) -> str:
    return f"{microseconds:.2g} µs" if 0 < microseconds < 1 else f"{milliseconds(microseconds)} ms"


def arrow(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"


def names(found: Iterable[str], most: int = _MOST_NAMES) -> str:
    unique = list(dict.fromkeys(found))
    return ", ".join(unique[:most]) + _more(len(unique) - most)


def spans(found: Iterable[Span]) -> Inline:
    unique = list(dict.fromkeys(found))
    return [*joined(", ", unique[:_MOST_NAMES]), _more(len(unique) - _MOST_NAMES)]


def plans_of(jobs: Sequence[Job], most_models: int = _MOST_NAMES) -> str:
    devices = names(job.device or "no device" for job in jobs)
    return f"{names((job.model.title for job in jobs), most_models)} on {devices} ({counted(len(set(jobs)), 'plan')})"


def capped(items: list[Inline]) -> list[Inline]:
    rest = len(items) - MOST_ITEMS
    return [*items[:MOST_ITEMS], [f"And {rest} more", *SEE_JSON]] if rest > 0 else items


def _more(count: int) -> str:
    return f" and {count} more" if count > 0 else ""
