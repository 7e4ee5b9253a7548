"""Commands, lenses and plan diagnostics. All planning is done in workers, and none of it is imported here."""

from circuit_ls.server.core import Server
from circuit_ls.server.planning import changes, commands, lenses
from circuit_ls.server.planning.desk import Desk
from circuit_ls.server.planning.surveyor import Surveyor


def register(server: Server) -> None:
    desk = Desk(server)
    surveyor = Surveyor(server, desk)
    changes.register(server)
    commands.register(server, desk, surveyor)
    lenses.register(server, surveyor)
