"""This module handles initialization, workspace folders, settings and exit."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from circuit_ls.server.core import Server
from circuit_ls.server.settings import SECTION, section_in, settings_from
from circuit_ls.syntax.lines import Encoding

# This delay lets the documents that an editor opens at start-up be checked before the rest of the project.
_SCAN_DELAY = 0.05
_EDITOR_POLL_SECONDS = 1.0


def register(server: Server) -> None:
    checkouts = server.checkouts

    def apply(section: dict[str, object]) -> None:
        earlier, server.settings = server.settings, settings_from(server.initialization_options | section)
        if server.settings == earlier:
            return
        for warning in server.settings.warnings:
            if warning not in earlier.warnings:
                server.warn(warning)
        checkouts.set_severities(server.settings.severities)
        for checkout in checkouts.all():
            server.changed(checkout)

    async def pull_settings(pushed: object = None) -> None:
        pulled: Iterable[object] = ()
        if server.capability("workspace.configuration"):
            params = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
            with suppress(JsonRpcException):
                pulled = await server.workspace_configuration_async(params) or ()
        apply(section_in(next(iter(pulled), None)) or section_in(pushed))

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        chosen = server.workspace.position_encoding or "utf-16"
        checkouts.encoding = server.publisher.encoding = cast(Encoding, getattr(chosen, "value", chosen))
        options = params.initialization_options
        server.initialization_options = {**(options if isinstance(options, dict) else {}), **section_in(options)}
        folders = [folder.uri for folder in params.workspace_folders or ()] or [server.workspace.root_uri]
        for uri in filter(None, folders):
            checkouts.add_folder(uri)
        if params.process_id:
            asyncio.get_running_loop().call_later(_EDITOR_POLL_SECONDS, _exit_with_editor, server, params.process_id)

    @server.feature(types.INITIALIZED)
    async def initialized(_: types.InitializedParams) -> None:
        apply({})
        for checkout in checkouts.all():
            asyncio.get_running_loop().call_later(_SCAN_DELAY, server.changed, checkout)
        await pull_settings()

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    async def did_change_configuration(params: types.DidChangeConfigurationParams) -> None:
        if pushed := section_in(params.settings):
            apply(pushed)
        await pull_settings(pushed)

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def did_change_folders(params: types.DidChangeWorkspaceFoldersParams) -> None:
        for folder in params.event.removed:
            for checkout in checkouts.remove_folder(folder.uri):
                server.drop(checkout)
        for folder in params.event.added:
            for checkout in checkouts.add_folder(folder.uri):
                server.changed(checkout)

    @server.feature(types.EXIT)
    def exit_(_: None) -> None:
        server.finished.set()


def _exit_with_editor(server: Server, process_id: int) -> None:
    """Polls the editor's process, and stops the server once it is gone.

    Waiting for the end of input is not enough, because another child of a dead editor may hold the pipe open.
    """
    import psutil

    try:
        is_alive = psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        is_alive = False
    except (psutil.Error, ValueError):  # The process cannot be watched, so polling stops.
        return
    if is_alive:
        asyncio.get_running_loop().call_later(_EDITOR_POLL_SECONDS, _exit_with_editor, server, process_id)
    else:
        logging.getLogger(__name__).warning("exiting, as the editor's process %d is gone", process_id)
        server.finished.set()
