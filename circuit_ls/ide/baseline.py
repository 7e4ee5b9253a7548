"""Tells the findings that an earlier version of a project has too from those that are new."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from circuit_ls.formats.schema.findings import Finding
from circuit_ls.project.blocking import entry_of
from circuit_ls.project.snapshot import Project

Key = TypeVar("Key")

# Line numbers, counts and suggestions change with edits elsewhere.
_INCIDENTAL = re.compile(r"\b\d+\b|; did you mean .*")


def new_findings(project: Project, found: Sequence[Finding], base: Project, known: Sequence[Finding]) -> list[Finding]:
    """Each known finding excuses one of the same cause: in its own entry if it can, else wherever it has moved."""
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
    """The file, and the names that the entry around the finding defines first."""
    entry = entry_of(project, finding)
    return finding.place.path, *(symbol.name for symbol in (entry.definitions[:1] if entry else ()))
