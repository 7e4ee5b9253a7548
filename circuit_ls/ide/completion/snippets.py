"""This module writes drafts as snippets, in which each value is a tab stop."""

import re

from circuit_ls.ide.drafts import TODO, Pick
from circuit_ls.syntax.writing import Writer

_MOST_CHOICES = 8
_SPECIAL = re.compile(r"[$}\\]")


class Mirrored(str):
    """A mirrored string shares one tab stop among all its occurrences, including those as a key."""


class Quoted(str):
    """This string's tab stop includes its quotes, because a value of another type may replace it."""


class SnippetWriter(Writer):
    """This writer turns each value into a tab stop.

    With `is_open_ended`, text is left empty for completion to fill, and a short vocabulary becomes a choice. A whole
    entry is written without it, because Neovim leaves a choice empty until the user visits it.
    """

    def __init__(self, is_open_ended: bool) -> None:
        self.is_open_ended = is_open_ended
        self._stops: dict[object, int] = {}

    def name(self, name: str) -> str:
        written = escaped(super().name(name))
        return f"${{{self._stop(name)}:{written}}}" if isinstance(name, Mirrored) else written

    def scalar(self, value: str | float) -> str:
        stop, written = self._stop(value), escaped(super().scalar(value))
        if self.is_open_ended and isinstance(value, bool):
            return f"${{{stop}|true,false|}}"
        if not isinstance(value, str) or isinstance(value, Quoted):
            return f"${{{stop}:{written}}}"
        if self.is_open_ended and isinstance(value, Pick) and len(value.words) <= _MOST_CHOICES:
            return f'"${{{stop}|{",".join(dict.fromkeys((value, *value.words)))}|}}"'
        is_empty = self.is_open_ended and (value in (TODO, "module::func") or isinstance(value, Pick))
        return f'"${stop}"' if is_empty else f'"${{{stop}:{written[1:-1]}}}"'

    def value(self, value: object) -> str:
        if self.is_open_ended and value in ([], {}):
            return ("[${}]" if value == [] else "{{ ${} }}").format(self._stop(value))
        return super().value(value)

    def _stop(self, value: object) -> int:
        return self._stops.setdefault(value if isinstance(value, Mirrored) else object(), len(self._stops) + 1)


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def without_stops(text: str) -> str:
    """Escapes text as a snippet with no tab stops. A closing brace needs no escape outside a tab stop."""
    return "}".join(map(escaped, text.split("}")))
