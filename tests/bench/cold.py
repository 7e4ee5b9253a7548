"""From starting a process to its first result, beside the least that its libraries need."""

import statistics
import sys

from circuit_ls.circuit.catalog import list_models
from circuit_ls.project.files import DiskFiles
from tests.bench.measuring import CIRCUIT_LS, cold_ms, largest, markdown, milliseconds
from tests.server.session import COMMAND, Session

_BARE_SERVER = """
from lsprotocol import types
from pygls.lsp.server import LanguageServer
server = LanguageServer("bare", "1")
@server.feature("textDocument/didOpen")
def opened(params):
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, [], 1))
server.start_io()
"""
_TOMLKIT = "import sys, tomlkit\nfor name in sys.argv[1:]: tomlkit.parse(open(name, encoding='utf-8').read())"


def table(root):
    files = [largest(root, name) for name in ("FUSIONS.toml", "KERNEL_FAMILIES.toml", "DEVICES.toml")]
    bare = _start_ms(root, files[0], [sys.executable, "-c", _BARE_SERVER])
    tomlkit = cold_ms([sys.executable, "-c", _TOMLKIT, *files])
    plans = [
        cold_ms([*CIRCUIT_LS, "plan", "--root", root, "--checkpoint", model.id, "--precision", model.precision], runs=3)
        for model in list_models(DiskFiles(root))
    ]
    cases = [
        ("start to first diagnostics", _start_ms(root, files[0], COMMAND), "a bare pygls server", bare),
        ("`check`", cold_ms([*CIRCUIT_LS, "check", root]), "tomlkit reading three registries", tomlkit),
        (f"`plan`, the slowest of {len(plans)} models", max(plans), "the same", tomlkit),
    ]
    rows = [
        [case, f"{ours:.0f}", rival, f"{theirs:.0f}", f"{ours / theirs:.2f}"] for case, ours, rival, theirs in cases
    ]
    return markdown(["cold", "ms", "against", "ms", "ratio"], rows)


def _start_ms(root, file, command):
    def once():
        sessions = []

        def start():
            sessions.append(Session(root, command=command))
            sessions[0].open(file).current(file)

        elapsed = milliseconds(start)
        with sessions[0]:
            return elapsed

    return statistics.median(once() for _ in range(7))
