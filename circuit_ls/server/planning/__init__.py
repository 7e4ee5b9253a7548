"""The request handlers."""

from circuit_ls.server.core import Server


def register(server: Server) -> None:
    pass
