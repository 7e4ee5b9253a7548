"""The main job from end to end, through pytest-lsp's client, on the engine's own files."""

import asyncio
import re

import pytest_lsp
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

from tests.server.session import COMMAND

TARGET = {"checkpoint": "NousResearch/Meta-Llama-3.1-8B-Instruct", "hardware": "b200"}


@pytest_lsp.fixture(config=ClientServerConfig(server_command=COMMAND))
async def client(lsp_client: LanguageClient, corpus):
    params = types.InitializeParams(
        capabilities=client_capabilities("visual-studio-code"),
        root_uri=corpus.as_uri(),
        initialization_options={"backgroundPlanning": False},
    )
    await lsp_client.initialize_session(params)
    yield
    await lsp_client.shutdown_session()


class Editor:
    def __init__(self, client, file):
        self.client, self.uri, self.text, self.version = client, file.as_uri(), file.read_text("utf-8"), 1
        item = types.TextDocumentItem(self.uri, "toml", self.version, self.text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def position(self, offset):
        return types.Position(self.text.count("\n", 0, offset), offset - self.text.rfind("\n", 0, offset) - 1)

    def replace(self, old, new, after=""):
        start = self.text.index(old, self.text.index(after))
        span = types.Range(self.position(start), self.position(start + len(old)))
        self.text, self.version = self.text[:start] + new + self.text[start + len(old) :], self.version + 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangePartial(span, new)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        return span.start

    async def errors(self, count):
        async with asyncio.timeout(60):
            while True:
                found = self.client.diagnostics.get(self.uri)
                errors = [each for each in found or () if each.severity == types.DiagnosticSeverity.Error]
                if found is not None and len(errors) == count:
                    return errors
                await asyncio.sleep(0.01)

    async def hover(self, needle):
        position = self.position(self.text.index(needle) + len(needle) - 2)
        params = types.HoverParams(types.TextDocumentIdentifier(self.uri), position)
        return (await self.client.text_document_hover_async(params)).contents.value


async def decode_ms(client):
    result = await client.workspace_execute_command_async(types.ExecuteCommandParams("circuit.report", [TARGET]))
    assert client.shown_documents[-1].uri == result["uri"]
    return float(re.search(r"^\| decode C=1 .*?\| ([0-9.]+) \|", result["markdown"], re.MULTILINE)[1])


async def test_break_mend_hover_and_report(client, corpus):
    rules = Editor(client, corpus / "kernels/gb10/common/FUSIONS.toml")
    await rules.errors(0)
    typo = rules.replace('"once"', '"onse"', after='\nrepeat = "once"')
    [error] = await rules.errors(1)
    assert (error.code, error.range.start) == ("rule-bad-repeat", typo)
    rules.replace('"onse"', '"once"')
    await rules.errors(0)

    assert "Unit: `memory`" in await rules.hover('func = "rms_norm_residual"')
    devices = Editor(client, corpus / "kernels/DEVICES.toml")
    assert "FLOP/byte" in await devices.hover('id = "b200"')

    assert await decode_ms(client) == 2.021
    stated = re.search(r"memory_bandwidth_gbps = ([0-9.]+)", devices.text[devices.text.index('id = "b200"') :])
    devices.replace(stated[0], f"memory_bandwidth_gbps = {float(stated[1]) / 2}", after='id = "b200"')
    assert abs(await decode_ms(client) - 2 * 2.021) < 0.002
