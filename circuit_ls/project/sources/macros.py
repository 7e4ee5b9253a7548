"""This module expands macros as the C preprocessor does.

pcpp does this too, but only for whole files and one set of `-D` flags. Here only declarations are expanded, which is
fast enough to run with every check.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from circuit_ls.limits import MAX_MACRO_CHARACTERS, MAX_MACRO_TOKENS
from circuit_ls.project.sources.tokens import CudaToken


class TooLongError(Exception):
    """A module is past a limit. The message is a clause that names the limit."""


class Macro(NamedTuple):
    name: str
    path: str
    parameters: tuple[str, ...] | None  # This is None for a macro without brackets.
    is_variadic: bool
    body: tuple[CudaToken, ...]


def macro_of(operands: Sequence[CudaToken]) -> Macro:
    """Builds a macro from the tokens after `#define`."""
    name, *rest = operands
    if not (rest and rest[0].text == "(" and rest[0].start == name.start + len(name.text)):
        return Macro(name.text, name.path, None, False, tuple(rest))
    inside = [token.text for token in takewhile(lambda token: token.text != ")", rest[1:])]
    names = (part.removesuffix("...") or "__VA_ARGS__" for part in "".join(inside).split(",") if part)
    return Macro(name.text, name.path, tuple(names), "..." in inside, tuple(rest[len(inside) + 2 :]))


class TokenStream:
    """A token stream reads source text, and lets a macro's expansion be put in front of the unread part."""

    def __init__(self, tokens: Iterable[CudaToken]) -> None:
        self.expanded = deque[CudaToken]()
        self.offset = 0  # This is the end of the last token that was taken from the text.
        self._text = iter(tokens)
        self._peeked: CudaToken | None = None

    def peek(self) -> CudaToken | None:
        if self.expanded:
            return self.expanded[0]
        self._peeked = self._peeked or next(self._text, None)
        return self._peeked

    def take(self) -> CudaToken | None:
        if self.expanded:
            return self.expanded.popleft()
        token, self._peeked = self.peek(), None
        if token:
            self.offset = token.start + len(token.text)
        return token

    def take_arguments(self) -> list[list[CudaToken]]:
        """Takes a call's arguments up to the closing bracket. Each argument but the first starts with its comma."""
        arguments: list[list[CudaToken]] = [[]]
        depth = 0
        self.take()
        while (token := self.take()) and (depth or token.text != ")"):
            depth += (token.text == "(") - (token.text == ")")
            if token.text == "," and not depth:
                arguments.append([])
            arguments[-1].append(token)
        return arguments


class Macros:
    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self.used: set[str] = set()
        self._tokens = self._characters = 0

    def expand(self, token: CudaToken, stream: TokenStream) -> bool:
        """Replaces a macro call in the stream with its expansion. Returns false if the token calls no macro."""
        macro = self.defined.get(token.text)
        if macro is None or macro.name in token.hidden:
            return False
        arguments: dict[str, list[CudaToken]] = {}
        if macro.parameters is not None:
            if not ((following := stream.peek()) and following.text == "("):
                return False
            arguments = _by_parameter(macro, given := stream.take_arguments())
            self._count(len(arguments) + sum(map(len, given)), 0)
        hidden = token.hidden | {macro.name}
        substituted = self._substituted(macro, arguments)
        # Each token keeps the names of the macros that it came out of, and in a long chain these outgrow its text.
        self._count(1, (len(substituted) + 1) * len(hidden))
        self.used.add(macro.name)
        stream.expanded.extendleft(each._replace(hidden=each.hidden | hidden) for each in reversed(substituted))
        return True

    def expanded(self, tokens: Iterable[CudaToken]) -> Iterator[CudaToken]:
        stream = TokenStream(tokens)
        while token := stream.take():
            if not self.expand(token, stream):
                yield token

    def _substituted(self, macro: Macro, arguments: dict[str, list[CudaToken]]) -> list[CudaToken]:
        result: list[CudaToken] = []
        texts = ["", *(token.text for token in macro.body), ""]
        for before, token, after in zip(texts, macro.body, texts[2:], strict=False):
            if token.text in ("#", "##"):
                self._count(1, 0)
                continue
            if before == "#":
                piece = [token._replace(text='""')]
            elif token.text not in arguments:
                piece = [token]
            elif "##" in (before, after):
                piece = arguments[token.text] or [token._replace(text="")]
            else:
                piece = list(self.expanded(arguments[token.text]))
            if before == "##" and result and result[-1].text != ",":
                pasted = CudaToken(result.pop().text + piece[0].text, token.path, token.start, pasted_by=macro.name)
                piece = [pasted, *piece[1:]]
            result += piece
            self._count(len(piece) or 1, sum(len(each.text) + len(each.hidden) for each in piece))
        return [token for token in result if token.text]

    def _count(self, tokens: int, characters: int) -> None:
        """Counts work toward the module's limits, including work on text that a later macro drops."""
        self._tokens += tokens
        self._characters += characters
        if self._tokens > MAX_MACRO_TOKENS:
            raise TooLongError(f"its macros expand to more than the limit of {MAX_MACRO_TOKENS:,} tokens")
        if self._characters > MAX_MACRO_CHARACTERS:
            raise TooLongError(f"its macros expand to more than the limit of {MAX_MACRO_CHARACTERS >> 20} MiB")


def _by_parameter(macro: Macro, arguments: list[list[CudaToken]]) -> dict[str, list[CudaToken]]:
    names = macro.parameters or ()
    if macro.is_variadic:
        last = len(names) - 1
        arguments[last:] = [[token for argument in arguments[last:] for token in argument]]
    given = [argument[bool(index) :] for index, argument in enumerate(arguments)]
    return {name: given[index] if index < len(given) else [] for index, name in enumerate(names)}
