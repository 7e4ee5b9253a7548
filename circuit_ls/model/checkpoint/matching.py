"""This module matches module paths against a quantization block's or a precision table's entries, in bounded time."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from circuit_ls.model.checkpoint.json_object import shown_name

_RANKS = {"exact": 0, "dotted": 0, "glob": 1, "regex": 1, "any": 2}


class PatternError(ValueError):
    """This error names a pattern that cannot be compiled. It has no place, so the caller adds one."""


class Pattern(NamedTuple):
    """A pattern selects modules. `dotted` matches a path's leading or trailing parts, and `regex` its start."""

    kind: Literal["exact", "dotted", "glob", "regex", "any"]
    expression: str
    written: str


def _glob(text: str) -> re.Pattern[str]:
    """Compiles a glob in which `*` is any run of characters, `?` is one character, and nothing else is special."""
    return re.compile(fnmatch.translate(text.replace("[", "[[]")))


class PatternSet:
    """A pattern set indexes its patterns by text, because checkpoints have entries for every layer, too many to
    scan.
    """

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.patterns = patterns
        self.by_kind: dict[str, dict[str, int]] = {kind: {} for kind in _RANKS}
        for index, pattern in enumerate(patterns):
            self.by_kind[pattern.kind].setdefault(pattern.expression, index)
        # The globs are keyed by the text before their first wildcard.
        self.globs: dict[str, list[tuple[re.Pattern[str], int]]] = {}
        for text, index in self.by_kind["glob"].items():
            self.globs.setdefault(re.split(r"[*?]", text)[0], []).append((_glob(text), index))
        self.stem_lengths = set(map(len, self.globs))
        self.regex_indices = list(self.by_kind["regex"].values())
        self.match_regexes = _regex_set([patterns[index] for index in self.regex_indices])

    def best(self, module: str) -> int | None:
        """Returns the index of the most specific pattern that matches. Ties go by text, and then to the earlier one."""
        found = list(self.by_kind["any"].values())
        if module in self.by_kind["exact"]:
            found.append(self.by_kind["exact"][module])
        if dotted := self.by_kind["dotted"]:
            found += [dotted[end] for end in _ends(module) if end in dotted]
        for length in self.stem_lengths:
            found += [index for pattern, index in self.globs.get(module[:length], ()) if pattern.match(module)]
        if self.regex_indices:
            found += [self.regex_indices[position] for position in self.match_regexes(module) or ()]
        return min(found, key=self._order, default=None)

    def _order(self, index: int) -> tuple[int, str, int]:
        return _RANKS[self.patterns[index].kind], self.patterns[index].written, index


def _ends(module: str) -> list[str]:
    ends, dot = [module], -1
    while (dot := module.find(".", dot + 1)) >= 0:
        ends += module[:dot], module[dot + 1 :]
    return ends


def _regex_set(patterns: Sequence[Pattern]) -> Callable[[str], list[int] | None]:
    """Compiles patterns with RE2, which has the engine's syntax and, unlike `re`, always matches in linear time."""
    if not patterns:
        return lambda _: None
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    expressions = re2.Set.MatchSet(options)
    for pattern in patterns:
        try:
            expressions.Add(pattern.expression)
        except (re2.error, UnicodeError):
            reason = "is not a regular expression without look-around or back-references"
            raise PatternError(f"{shown_name(pattern.written)} {reason}") from None
    try:
        expressions.Compile()
    except re2.error:
        raise PatternError("the regular expressions are too large to compile") from None
    return expressions.Match  # type: ignore[no-any-return]
