"""This package finds where plans depend on the spelling of a name, which a rename must know beyond its mentions.

The server never imports the planner, so all of this is worked out from the files. Where they leave it open whether a
plan would change, the rename is refused.
"""

from circuit_ls.errors import UserError


class RenameError(UserError):
    pass
