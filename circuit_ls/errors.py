"""This module defines the errors that reach a user as a message instead of a traceback."""

from circuit_ls.control_characters import on_one_line


class Lines(str):
    """This is a message whose line breaks are intended. Its maker must put each user's text in it on one line."""


class UserError(Exception):
    """This error reports bad usage or unreadable input. Its message names the cause."""

    exit_status = 2

    def __str__(self) -> str:
        """Returns one line unless the message is `Lines`, since a line break in a name could pass for a message."""
        message = super().__str__()
        return message if self.args and isinstance(self.args[0], Lines) else on_one_line(message)


class RefusedError(UserError):
    """This error means that the input was read, but what it says cannot be planned."""

    exit_status = 1
