"""The faults that reach a user as a message instead of a traceback."""


class UserError(Exception):
    """Bad usage or unreadable input. The message names the cause."""

    exit_status = 2


class RefusedError(UserError):
    """The input was read, and what it says cannot be planned."""

    exit_status = 1
