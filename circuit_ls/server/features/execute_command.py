"""This module answers `workspace/executeCommand`.

It replaces pygls's dispatcher, which insists on a fixed number of arguments and does not pass a cancellation on.
"""

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.WORKSPACE_EXECUTE_COMMAND)
    async def execute_command(params: types.ExecuteCommandParams) -> object:
        """Runs the async function that `@server.command(name)` registered, with the request's parameters."""
        commands = server.protocol.fm.commands
        try:
            if params.command not in commands:
                raise UserError(f"there is no command {quote(params.command)}; there are {listed(commands, 'and')}")
            return await commands[params.command](params)
        except UserError as error:
            raise JsonRpcInvalidParams(str(error)) from None
