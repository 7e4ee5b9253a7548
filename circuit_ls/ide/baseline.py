"""This module separates a project's new findings from those that an earlier version already had."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from circuit_ls.formats.schema.findings import Finding
from circuit_ls.project.blocking import entry_of
from circuit_ls.project.snapshot import Project

Key = TypeVar("Key")

# Line numbers, counts and suggestions change with edits elsewhere, so messages are compared without them.
_INCIDENTAL = re.compile(r"\b\d+\b|; did you mean .*")


def new_findings(project: Project, found: Sequence[Finding], base: Project, known: Sequence[Finding]) -> list[Finding]:
    """Returns the findings that are not in `known`.

    Each known finding cancels one with the same cause, in the same entry if possible and otherwise anywhere.
    """
    new = [(each, _cause(project, each), _entry(project, each)) for each in found]
    old = [(_cause(base, each), _entry(base, each)) for each in known]
    in_place, anywhere, moved = Counter(old), Counter(cause for cause, _ in old), []
    for finding, cause, entry in new:
        if _take(in_place, (cause, entry)):
            anywhere[cause] -= 1
        else:
            moved.append((finding, cause))
    return [finding for finding, cause in moved if not _take(anywhere, cause)]


def _take(counts: Counter[Key], key: Key) -> bool:
    counts[key] -= 1
    return counts[key] >= 0


def _cause(project: Project, finding: Finding) -> tuple[str, ...]:
    path, start, end = finding.place
    text = project.answer(path)
    words = re.findall(r"\w+", text[start:end]) if isinstance(text, str) else []
    return finding.code, finding.severity, _INCIDENTAL.sub("", finding.message), *sorted(words)


def _entry(project: Project, finding: Finding) -> tuple[str, ...]:
    """Identifies the entry around a finding by its file and the first name that it defines."""
    entry = entry_of(project, finding)
    return finding.place.path, *(symbol.name for symbol in (entry.definitions[:1] if entry else ()))
