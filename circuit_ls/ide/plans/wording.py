"""This module holds the phrases that several lenses share."""

from textwrap import shorten

from circuit_ls.errors import UserError
from circuit_ls.ide.plans.stages import LONGEST_TITLE
from circuit_ls.planner.errors import BlockedError, cause_of
from circuit_ls.report.figures import milliseconds, percent

REGISTRY_ERRORS = "the registries have errors"


def brief(reason: str) -> str:
    """Shortens a reason to one line of plain text, which is all that a lens can show."""
    return shorten(reason.replace("`", ""), LONGEST_TITLE, placeholder="…")


def duration(time_us: float) -> str:
    return f"{time_us:.1f} µs" if time_us < 1000 else f"{milliseconds(time_us, 2)} ms"


def share_text(share: float) -> str:
    return "under 0.1%" if share < 0.0005 else percent(share)


def why_unplanned(error: UserError) -> str:
    return REGISTRY_ERRORS if isinstance(error, BlockedError) else brief(cause_of(error))
