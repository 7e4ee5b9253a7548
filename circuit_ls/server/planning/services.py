"""The parts of the server that plan, wired together."""

from typing import NamedTuple

from circuit_ls.server.core import Server
from circuit_ls.server.planning.commands import Commands
from circuit_ls.server.planning.desk import Desk
from circuit_ls.server.planning.lenses import Lenses
from circuit_ls.server.planning.surveyor import Surveyor


class Services(NamedTuple):
    surveyor: Surveyor
    commands: Commands
    lenses: Lenses


def start(server: Server) -> Services:
    desk = Desk(server)
    surveyor = Surveyor(server, desk)
    lenses = Lenses(server, surveyor)
    server.hover_notes.append(lenses.hover_note)
    return Services(surveyor, Commands(server, desk, surveyor), lenses)
