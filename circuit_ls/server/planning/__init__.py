"""Commands, lenses and plan diagnostics. All planning is done in workers, and none of it is imported here."""

from functools import cache
from typing import TYPE_CHECKING

from lsprotocol import types

from circuit_ls.server.core import Server
from circuit_ls.server.planning import changes

if TYPE_CHECKING:
    from circuit_ls.server.planning.services import Services

COMMANDS = ("circuit.report", "circuit.impact", "circuit.targets", "circuit.select", "circuit.locate")


def register(server: Server) -> None:
    @cache
    def services() -> "Services":
        # Imported on first use, so that the first diagnostics do not wait for it.
        from circuit_ls.server.planning.services import start

        return start(server)

    # In place of pygls's own dispatcher, which counts arguments and does not pass a cancellation on.
    @server.feature(types.WORKSPACE_EXECUTE_COMMAND)
    async def execute(params: types.ExecuteCommandParams) -> object:
        return await services().commands.execute(params)

    for name in COMMANDS:
        server.command(name)(execute)  # only so that it is among the capabilities

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensOptions(resolve_provider=False))
    def code_lenses(params: types.CodeLensParams) -> list[object]:
        return services().lenses.of(params.text_document.uri)

    changes.register(server)
    server.on_change.append(lambda checkout: services().surveyor.schedule(checkout))
