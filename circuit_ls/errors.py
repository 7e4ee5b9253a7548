"""This module defines the errors that reach a user as a message instead of a traceback."""

from typing import NamedTuple, Self

from circuit_ls.control_characters import on_one_line


class Position(NamedTuple):
    """A position is a place as a message names it. Lines and columns count from 1."""

    path: str
    line: int
    column: int | None = None

    def __str__(self) -> str:
        return on_one_line(f"{self.path}:{self.line}{'' if self.column is None else f':{self.column}'}")


class Message(str):
    """A message is one line of text that also holds, as data, the positions that it names.

    It is joined from parts, and takes over their positions. An f-string would keep only the text.
    """

    positions: tuple[Position, ...]

    def __new__(cls, *parts: "str | Position | UserError") -> Self:
        text = "".join(map(str, parts))
        message = super().__new__(cls, text if issubclass(cls, Lines) else on_one_line(text))
        message.positions = _positions_in(parts)
        return message


class Lines(Message):
    """This is a message whose line breaks are intended. Its maker must put each user's text in it on one line."""

    @classmethod
    def of(cls, *lines: str) -> Self:
        return cls(*[part for line in lines for part in ("\n", line)][1:])


class UserError(Exception):
    """This error reports bad usage or unreadable input. Its message names the cause."""

    exit_status = 2

    @property
    def positions(self) -> tuple[Position, ...]:
        """Returns the positions that the message names, so that an editor can link to them."""
        return _positions_in(self.args)

    def __str__(self) -> str:
        """Returns one line unless the message is `Lines`, since a line break in a name could pass for a message."""
        message = super().__str__()
        return message if self.args and isinstance(self.args[0], Lines) else on_one_line(message)


class RefusedError(UserError):
    """This error means that the input was read, but what it says cannot be planned."""

    exit_status = 1


def _positions_in(parts: tuple[object, ...]) -> tuple[Position, ...]:
    found: list[Position] = []
    for part in parts:
        if isinstance(part, Position):
            found.append(part)
        elif isinstance(part, Message | UserError):
            found += part.positions
    return tuple(found)
