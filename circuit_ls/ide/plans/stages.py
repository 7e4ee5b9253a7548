"""This module holds what planning tells an editor, in stages, so that quick answers do not wait for slow ones."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from circuit_ls.ide.plans.anchors import Anchor, PlanFinding

# The stages run in this order: the chosen model on the chosen device, that model on every device, all the plans, and
# the golden plans.
StageName = Literal["chosen", "devices", "all", "golden"]

# These stages give the parts of each kind of lens. The first is the main one.
LENS_STAGES: dict[str, tuple[StageName, ...]] = {
    "rule": ("all", "chosen"),
    "family": ("chosen",),
    "device": ("devices",),
}
_NOTE_STAGES: tuple[StageName, ...] = ("chosen", "all", "devices")
# A lens has 100 characters at most, with room for a mark such as ` (updating…)`.
LONGEST_TITLE = 88
_SEPARATOR = " · "


class Stage(NamedTuple):
    name: StageName
    titles: Mapping[Anchor, str] = {}
    notes: Mapping[Anchor, str] = {}  # The notes are Markdown, for a hover.
    findings: tuple[PlanFinding, ...] = ()
    # This says whether any plan chooses a rule. It is None if no plan has the rule's modes.
    is_chosen: Mapping[Anchor, bool | None] = {}
    why_unplanned: str = ""  # This says why entries have no title.


def lens_title(anchor: Anchor, stages: Mapping[StageName, Stage]) -> str:
    """Returns the title of an entry's lens, which is empty if the main stage says nothing of the entry."""
    main, *others = (stages.get(name) or Stage(name) for name in LENS_STAGES[anchor.section])
    title = main.titles.get(anchor, "")
    if not title or not main.is_chosen.get(anchor, True):
        return title and _fitted([title])
    parts = (stage.titles.get(anchor, stage.why_unplanned and f"no report: {stage.why_unplanned}") for stage in others)
    return _fitted([*parts, title])


def with_reason(title: str, reason: str) -> str:
    """Adds why a title is outdated. Its later parts make room for that."""
    parts = title.split(_SEPARATOR)
    while len(parts) > 1 and len(_SEPARATOR.join([*parts, reason])) > LONGEST_TITLE:
        parts.pop()
    return clipped(_SEPARATOR.join([*parts, reason]))


def clipped(title: str) -> str:
    return title if len(title) <= LONGEST_TITLE else f"{title[: LONGEST_TITLE - 1].rstrip()}…"


def _fitted(parts: Iterable[str]) -> str:
    """Joins the parts of a lens, which come in order of use. A later part is left out if it does not fit."""
    first, *others = (piece for part in parts if part for piece in part.split(_SEPARATOR))
    title = clipped(first)
    for part in others:
        if len(title + _SEPARATOR + part) <= LONGEST_TITLE:
            title += _SEPARATOR + part
    return title


def hover_note(anchor: Anchor, stages: Mapping[StageName, Stage]) -> str:
    """Returns the Markdown for an entry's hover, which may be empty."""
    notes = (stages[name].notes.get(anchor) for name in _NOTE_STAGES if name in stages)
    return "\n\n".join(filter(None, notes))
