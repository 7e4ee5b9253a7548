"""The faults that reach a user as a message instead of a traceback."""

from circuit_ls.control_characters import on_one_line


class Lines(str):
    """A message whose line breaks are meant. Whoever makes one puts each of the users' texts in it on one line."""


class UserError(Exception):
    """Bad usage or unreadable input. The message names the cause."""

    exit_status = 2

    def __str__(self) -> str:
        """Returns one line unless the message is `Lines`, since a line break in a name could pass for a message."""
        message = super().__str__()
        return message if self.args and isinstance(self.args[0], Lines) else on_one_line(message)


class RefusedError(UserError):
    """The input was read, and what it says cannot be planned."""

    exit_status = 1
