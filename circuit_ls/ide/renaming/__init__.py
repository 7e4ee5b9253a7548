"""What a rename must know beyond a name's mentions: where plans depend on the spelling of the name itself.

The server never imports the planner, so all of this is told from the files. Where they leave it open whether a plan
would change, the rename is refused.
"""

from circuit_ls.errors import UserError


class RenameError(UserError):
    pass
