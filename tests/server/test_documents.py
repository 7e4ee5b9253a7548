"""The server's picture of an open document stays exact, and its diagnostics follow it."""

import pytest

from tests.checking import DEVICES, FAMILIES, FUSIONS
from tests.server.session import RequestError, Session, codes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_ranges_and_edits_count_in_the_agreed_encoding(root, encoding):
    file = root / FUSIONS
    with Session(root, encoding=encoding) as session:
        assert session.capabilities["positionEncoding"] == encoding
        session.open(file).replace(file, 'kv_cache_dtype = "bf16"', 'a = "🚀🚀", b = 1')
        [found] = session.current(file)
        assert session.text_in(file, found["range"]) == "1"
        assert session.replace(file, "b = 1", 'b = "1"').current(file) == []


@pytest.mark.parametrize("in_buffer", [False, True])
def test_a_bom_leaves_ranges_right(root, in_buffer):
    file = root / FUSIONS
    file.write_text("\ufeff" + file.read_text().replace("schema = 1", "schema = 2"))
    with Session(root) as session:
        [found] = session.open(file).current(file) if in_buffer else session.wait_for(file, bool)
        assert session.text_in(file, found["range"]) == "2"


@pytest.mark.parametrize("odd", ["\u2028", "\f", "\x85", "\x1c"])
def test_odd_line_separators_do_not_corrupt_the_buffer(root, odd):
    file = root / FUSIONS
    with Session(root) as session:
        before = codes(session.open(file, f"# a{odd}b\n{file.read_text()}").current(file))
        found = session.replace(file, "per_row", "per_rwo").current(file)
        assert codes(found) == [*before, "rule-bad-repeat"]
        assert session.text_in(file, found[-1]["range"]) == '"per_rwo"'


def test_the_last_word_is_the_newest_versions(root):
    file = root / FUSIONS
    with Session(root) as session:
        session.open(file)
        for _ in range(30):
            session.replace(file, "per_row", "per_rwo").replace(file, "per_rwo", "per_row")
        assert session.current(file) == []
        session.settle()
        versions = [each["version"] for each in session.sent("textDocument/publishDiagnostics")]
        assert versions == sorted(versions)
        assert session.diagnostics[file.as_uri()] == {"uri": file.as_uri(), "diagnostics": [], "version": 61}


def test_other_files_follow_an_unsaved_buffer_until_it_is_closed(root):
    with Session(root) as session:
        session.open(root / FAMILIES).replace(root / FAMILIES, "sum::pair", "sum::ring")
        assert codes(session.wait_for(root / FUSIONS, bool)) == ["kernel-in-no-family"]
        session.close(root / FAMILIES)
        session.wait_for(root / FUSIONS, lambda found: not found)
        session.open(root / FAMILIES).replace(root / FAMILIES, '"copy"', '"x"').wait_for(root / FAMILIES, bool)
        session.close(root / FAMILIES)
        session.wait_for(root / FAMILIES, lambda found: not found)
        assert session.shown(root / FAMILIES) == []


def test_reopening_with_new_text_and_the_same_version(root):
    file = root / FUSIONS
    with Session(root) as session:
        assert session.open(file).current(file) == []
        session.close(file)
        session.version -= 1
        session.open(file, file.read_text().replace("per_row", "x"))
        assert codes(session.wait_for(file, bool)) == ["rule-bad-repeat"]


def test_a_whole_text_change_is_taken_too(root):
    file = root / FUSIONS
    with Session(root) as session:
        session.open(file)
        document = {"uri": file.as_uri(), "version": 9}
        session.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": "schema = 3"}]})
        assert codes(session.wait_for(file, bool)) == ["schema-version"]


def test_a_duplicate_links_to_the_first_and_a_mismatch_to_the_other_file(root):
    file = root / DEVICES
    with Session(root) as session:
        session.open(file).replace(file, '"large"', '"small"').replace(file, "sm_90a", "sm_89")
        links = [each["relatedInformation"][0]["location"] for each in session.current(file)]
        assert [link["uri"] for link in links] == [(root / "kernels/base/HARDWARE.toml").as_uri(), file.as_uri()]
        assert session.text_in(root / "kernels/base/HARDWARE.toml", links[0]["range"]) == '"sm_90a"'


def test_other_toml_files_get_nothing(root):
    with Session(root) as session:
        for path in ("Cargo.toml", "kernels/base/common/NOTES.toml", "../elsewhere.toml"):
            session.open(root / path, "not toml at all")
            assert session.at("hover", root / path, "not") is None
        session.open(root / FUSIONS).current(root / FUSIONS)
        session.settle()
        assert list(session.diagnostics) == [(root / FUSIONS).as_uri()]


def test_the_editors_severities_apply_and_can_change(root):
    file = root / FUSIONS
    with Session(root, settings={"severity": {"rule-bad-repeat": "hint"}}) as session:
        [found] = session.open(file).replace(file, "per_row", "x").current(file)
        assert found["severity"] == 4
        session.settings["severity"] = {"rule-bad-repeat": "off", "rule-bad-repaet": "off", "unknown-key": 3}
        session.notify("workspace/didChangeConfiguration", {"settings": None})
        session.wait_for(file, lambda found: not found)
        misspelt, mistyped = (each["message"] for each in session.sent("window/showMessage"))
        assert "did you mean `rule-bad-repeat`" in misspelt
        assert "`unknown-key` takes" in mistyped


def test_malformed_messages_leave_the_server_working(root):
    with Session(root) as session:
        for body in (b"{", b"[]", b"\xff", b"[" * 100_000, b'{"jsonrpc": "2.0", "method": "textDocument/didOpen"}'):
            session.send_bytes(body)
        with pytest.raises(RequestError):
            session.request("textDocument/hover", {"position": "here"})
        with pytest.raises(RequestError):
            session.request("no/suchMethod", {})
        assert session.open(root / FUSIONS).current(root / FUSIONS) == []
