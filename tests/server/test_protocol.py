"""The rules of LSP 3.17 on the order of messages, on capabilities, and on values from a newer protocol."""

import ast
import subprocess
import sys

import pytest
from pygls.lsp.server import LanguageServer

from circuit_ls.ide.plain_text import plain_text
from tests.checking import FUSIONS
from tests.needs import REPOSITORY
from tests.server.session import RequestError, Session, codes

DEVICES = "kernels/DEVICES.toml"
NO_CAPABILITIES = {"textDocument": {}, "workspace": {"applyEdit": True}}


def error_code(session, method, params):
    with pytest.raises(RequestError) as refusal:
        session.request(method, params)
    return refusal.value.code


def actions_on_a_typo(session, file, **context):
    [diagnostic] = session.open(file).replace(file, "per_row", "per_rwo").current(file)
    params = {"textDocument": {"uri": file.as_uri()}, "range": diagnostic["range"]}
    context["diagnostics"] = [diagnostic | context.pop("diagnostic", {})]
    return session.request("textDocument/codeAction", params | {"context": context})


def test_only_initialize_comes_first_and_only_exit_after_shutdown(root):
    with Session(root, initialize=False) as session:
        session.open(root / FUSIONS, "broken = ")
        assert error_code(session, "workspace/symbol", {"query": ""}) == -32002
        assert error_code(session, "shutdown", None) == -32002
        assert error_code(session, "initialize", {"capabilities": 3}) == -32602
        session.initialize()
        assert error_code(session, "initialize", {"capabilities": {}}) == -32600
        assert session.request("workspace/symbol", {"query": ""})
        assert session.shown(root / FUSIONS) == []
        assert session.request("shutdown", None) is None
        for method in ("workspace/symbol", "shutdown", "no/such/method"):
            assert error_code(session, method, {"query": ""}) == -32600
        session.notify("exit", None)
        assert session.process.wait(20) == 0
    assert "Traceback" not in session.log


def test_exit_may_come_before_initialize():
    with Session(initialize=False) as session:
        session.notify("exit", None)
        assert session.process.wait(20) == 1


def test_the_server_exits_with_the_editor_s_process_though_its_input_stays_open(root):
    editor = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with editor, Session(root, initialize=False) as session:
        session.initialize(processId=editor.pid)
        with pytest.raises(subprocess.TimeoutExpired):
            session.process.wait(1.5)
        editor.kill()
        assert session.process.wait(30) == 1


def test_enum_values_of_a_newer_protocol_are_ignored(root):
    numbers = {"valueSet": [1, 99]}
    capabilities = {
        "general": {"positionEncodings": ["utf-7", "utf-32"]},
        "workspace": {
            "workspaceEdit": {"resourceOperations": ["create", "copy"], "failureHandling": "shrug"},
            "symbol": {"symbolKind": numbers, "tagSupport": numbers},
        },
        "textDocument": {
            "hover": {"contentFormat": ["html", "markdown"]},
            "publishDiagnostics": {"tagSupport": numbers},
            "completion": {"completionItemKind": numbers, "insertTextMode": 9},
            "rename": {"prepareSupportDefaultBehavior": 7},
            "semanticTokens": {"requests": {}, "tokenTypes": [], "tokenModifiers": [], "formats": ["absolute"]},
            "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["teleport"]}}},
        },
    }
    file = root / FUSIONS
    with Session(root, encoding="utf-32", capabilities=capabilities, initialize=False) as session:
        session.initialize(trace="compact")
        assert session.capabilities["positionEncoding"] == "utf-32"
        [action, *_] = actions_on_a_typo(session, file, triggerKind=9, diagnostic={"severity": 9, "tags": [7]})
        assert (action["diagnostics"][0]["severity"], action["diagnostics"][0]["tags"]) == (9, [7])
        assert session.at("hover", file, "priority")["contents"]["kind"] == "markdown"
        assert session.at("completion", file, "per_rwo", context={"triggerKind": 9})["items"]


@pytest.mark.parametrize("hover", [{}, {"contentFormat": ["plaintext", "markdown"]}])
def test_a_client_without_markdown_gets_plain_text(root, hover):
    file = root / FUSIONS
    with Session(root, capabilities={"textDocument": {"hover": hover}}) as session:
        texts = [session.open(file).at("hover", file, "priority")["contents"]]
        texts += [each["documentation"] for each in session.at("completion", file, "per_row")["items"]]
    assert {each["kind"] for each in texts} == {"plaintext"}
    assert "priority" in texts[0]["value"]
    assert not any(mark in each["value"] for each in texts for mark in ("`", "**"))


def test_plain_text_keeps_words_code_lists_and_columns():
    markdown = "**A** `b*` \\<c>\n\n- d\n- e\n\n---\n\n| x | peak |\n|---|--:|\n| a\\|b | 1 |\n\n```toml\nf = '`'\n```"
    assert plain_text(markdown) == "A b* <c>\n\n- d\n- e\n\nx    peak\na|b     1\n\nf = '`'"


def test_a_client_that_lists_no_kinds_gets_those_of_the_first_protocol(root):
    file = root / FUSIONS
    with Session(root, capabilities=NO_CAPABILITIES) as session:
        found = session.open(file).at("completion", file, "per_row")["items"]
        found += session.request("workspace/symbol", {"query": ""})
        found += session.request("textDocument/documentSymbol", {"textDocument": {"uri": (root / DEVICES).as_uri()}})
    assert max(each["kind"] for each in found) <= 18


def test_a_client_without_code_action_literals_gets_commands_that_apply_the_fix(root):
    file = root / FUSIONS
    with Session(root, capabilities=NO_CAPABILITIES) as session:
        [command, *_] = actions_on_a_typo(session, file)
        assert set(command) == {"title", "command", "arguments"}
        assert command["command"] in session.capabilities["executeCommandProvider"]["commands"]
        session.command(command["command"], *command["arguments"])
        [[edit]] = session.sent("workspace/applyEdit")[0]["edit"]["changes"].values()
        start, end = (session.offset(session.texts[file.as_uri()], edit["range"][end]) for end in ("start", "end"))
        assert codes(session.edit(file, start, end, edit["newText"]).current(file)) == []

        session.answers["workspace/applyEdit"] = {"applied": False, "failureReason": "read-only"}
        with pytest.raises(RequestError, match="did not apply the edit: read-only"):
            session.command(command["command"], *command["arguments"])
        for arguments in ([], [3], [{"title": "x"}], [{"title": "x", "edit": {"changes": 1}}]):
            with pytest.raises(RequestError, match="takes the argument"):
                session.command(command["command"], *arguments)


def test_a_file_without_a_format_gets_no_answer_and_no_diagnostic(root):
    with Session(root) as session:
        for file in (root / "kernels/SOMETHING_NEW.toml", root / "kernels/notes.md", root.parent / "ELSEWHERE.toml"):
            session.open(file, "broken = = [")
            assert not any(session.at(method, file, "broken") for method in ("hover", "completion", "definition"))
        session.open(root / FUSIONS).current(root / FUSIONS)
        assert list(session.diagnostics) == [(root / FUSIONS).as_uri()]


def test_the_server_touches_no_private_member_of_pygls():
    server = LanguageServer("name", "1")
    private = {name for each in (server, server.protocol, server.protocol.fm) for name in dir(each)}
    private = {name for name in private if name.startswith("_") and not name.startswith("__")}
    for path in (REPOSITORY / "circuit_ls/server").rglob("*.py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            is_on_self = isinstance(getattr(node, "value", None), ast.Name) and node.value.id == "self"
            if isinstance(node, ast.Attribute) and (path.name in ("core.py", "protocol.py") or not is_on_self):
                assert node.attr not in private, f"{path}:{node.lineno}"


def test_the_start_imports_neither_the_editing_features_nor_the_planner():
    check = "import sys, circuit_ls.server.main; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", check], cwd=REPOSITORY, check=True, capture_output=True, text=True)
    slow = ("circuit_ls.ide.hovers", "circuit_ls.ide.completion", "circuit_ls.planner", "markdown_it", "psutil", "rich")
    assert [name for name in done.stdout.split() if name.startswith(slow)] == []
