"""This package offers planning through the protocol, as commands and lenses. `background` does the work."""

from circuit_ls.server.core import Server
from circuit_ls.server.planning import commands, lenses
from circuit_ls.server.planning.planners import Planners


def register(server: Server) -> None:
    planners = Planners(server)
    commands.register(server, planners)
    lenses.register(server, planners)
