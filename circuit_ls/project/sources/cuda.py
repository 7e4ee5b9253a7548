"""This module finds kernels, and the conditionals around them, in a source file as the engine's planner does.

It neither preprocesses nor parses, so a name in a comment counts. Plans use this reading so that they equal the
engine's.
"""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from circuit_ls.project.sources.conditions import MacroTest
from circuit_ls.project.sources.preprocessor import QUALIFIER
from circuit_ls.project.sources.tokens import whole_words

_QUALIFIER_REACH = 3  # `__global__` may be this many lines above the name.
# The pattern starts with a line break, because a search for a fixed character is many times faster than one for `^`.
_CONDITIONAL = re.compile(r"\n[ \t\ufeff]*#[ \t]*(if\w*|elif\w*|else|endif)\b(.*)")
_DEFINED = re.compile(r"\s*(!?)\s*defined\b\s*\(?\s*(\w+)")
_DEFINE = re.compile(r"^[ \t\ufeff]*#[ \t]*define[ \t]+(\w+)\(((?:.*\\\r?\n)*.*)", re.MULTILINE)
_CONTINUATION = re.compile(r"\\\r?\n")
_ARGUMENT = re.compile(r"([^,)]*)[,)]?")
_CALL = re.compile(r"[ \t]*\(")


class _Frame(NamedTuple):
    """A frame is an open conditional, linked to the one around it."""

    test: MacroTest | None
    outer: "_Frame | None"


class CudaText:
    def __init__(self, text: str) -> None:
        self.text = text
        self.pastes_tokens = "##" in text

    def mentions(self, func: str) -> list[int]:
        """Returns the offsets at which the name occurs as a whole word."""
        return list(whole_words(self.text, func))

    def definitions(self, func: str) -> list[int]:
        """Returns the offsets at which the name declares a `__global__` function, directly or through a macro."""
        return [at for at in self.mentions(func) if self._declares(at, func) or self._names_entry(at, func)]

    def tests_at(self, offset: int) -> tuple[MacroTest, ...]:
        """Returns the tests of the conditionals around an offset, starting with the innermost."""
        starts, frames = self._regions
        frame, tests = frames[bisect_right(starts, offset) - 1], []
        while frame:
            tests.append(frame.test)
            frame = frame.outer
        return tuple(filter(None, tests))

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def _declares(self, at: int, func: str) -> bool:
        if not _CALL.match(self.text, at + len(func)):
            return False
        start = self._line_start(at)
        for _ in range(_QUALIFIER_REACH):
            start = self._line_start(max(start - 1, 0))
        return self.text.find(QUALIFIER, start, self._line_end(at)) >= 0

    def _names_entry(self, at: int, func: str) -> bool:
        opening = self.text.find("(", start := self._line_start(at), at)
        position = self._entry_macros.get(self.text[start:opening].strip()) if opening >= 0 else None
        if position is None:
            return False
        for index, argument in enumerate(_ARGUMENT.finditer(self.text, opening + 1, self._line_end(at))):
            if index == position:
                return argument.start() <= at < argument.end() and argument[1].strip() == func
        return False

    @cached_property
    def _entry_macros(self) -> dict[str, int]:
        """Returns, for each macro that defines a kernel, the position of the argument that names the kernel."""
        macros = {}
        for define in _DEFINE.finditer(self.text):
            parameters, _, body = _CONTINUATION.sub(" ", define[2]).partition(")")
            if QUALIFIER not in body:
                continue
            for position, parameter in enumerate(part.strip() for part in parameters.split(",")):
                if any(_CALL.match(body, at + len(parameter)) for at in whole_words(body, parameter)):
                    macros[define[1]] = position
                    break
        return macros

    @cached_property
    def _regions(self) -> tuple[list[int], list[_Frame | None]]:
        """Returns the start and the innermost frame of each stretch of text between conditional directives."""
        starts: list[int] = [0]
        frames: list[_Frame | None] = [None]
        for directive in _CONDITIONAL.finditer(f"\n{self.text}"):
            starts.append(directive.end() - 1)
            frames.append(_frame_after(frames[-1], directive[1], directive[2]))
        return starts, frames


def _frame_after(frame: _Frame | None, directive: str, rest: str) -> _Frame | None:
    if directive.startswith("if"):
        return _Frame(_test_of(directive, rest), frame)
    if frame is None:
        return None
    if directive == "endif":
        return frame.outer
    return _Frame(frame.test.flipped() if directive == "else" and frame.test else None, frame.outer)


def _test_of(directive: str, rest: str) -> MacroTest | None:
    if directive == "if":
        defined = _DEFINED.match(rest)
        return MacroTest(defined[2], "ifndef" if defined[1] else "ifdef") if defined else None
    macro = re.match(r"\s*(\w+)", rest)
    return MacroTest(macro[1], directive) if macro else None
