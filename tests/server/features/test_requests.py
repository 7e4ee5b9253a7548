"""Each feature over the protocol, on the engine's real registries."""

import pytest

from tests.needs import writable_copy
from tests.server.session import RequestError, Session, codes

NORM = 'func = "rms_norm_residual"'
SOURCE = "// é\n" * 378 + '// cited\nextern "C" __global__ void rms_norm_residual() {}\n' + "\n" * 9


@pytest.fixture(scope="module")
def checkout(corpus, tmp_path_factory):
    root = writable_copy(corpus, tmp_path_factory.mktemp("features") / "a b#é")
    (root / "kernels/gb10/common/rms_norm.cu").write_text(SOURCE, "utf-8")
    return root


@pytest.fixture(scope="module")
def server(checkout):
    with Session(checkout) as session:
        yield session


@pytest.fixture
def opened(server, checkout):
    """Opens a file under kernels/ for one test."""
    files = []

    def open_(path, change=lambda text: text):
        files.append(file := checkout / "kernels" / path)
        server.open(file, change(file.read_bytes().decode()))
        return file

    yield open_
    for file in files:
        server.close(file)
    assert "Traceback" not in server.log


@pytest.fixture
def rules(opened):
    return opened("gb10/common/FUSIONS.toml")


def of(server, method, file, **more):
    return server.request(f"textDocument/{method}", {"textDocument": {"uri": file.as_uri()}, **more})


def apply(server, edit):
    for uri, edits in edit["changes"].items():
        text = server.texts[uri]
        spans = [
            (*(server.offset(text, each["range"][end]) for end in ("start", "end")), each["newText"]) for each in edits
        ]
        for span in sorted(spans, reverse=True):
            server.edit(uri, *span)


def actions(server, file, diagnostic):
    found = of(server, "codeAction", file, range=diagnostic["range"], context={"diagnostics": [diagnostic]})
    return {action["title"]: action for action in found}


def test_hovers(server, opened, rules):
    hover = server.at("hover", rules, NORM, 10)
    assert "- Unit: `memory`" in hover["contents"]["value"]
    assert server.text_in(rules, hover["range"]) == '"rms_norm_residual"'
    assert "// cited" in server.at("hover", rules, "k/rms_norm.cu:379")["contents"]["value"]
    assert "295.4" in server.at("hover", opened("DEVICES.toml"), 'id = "h100-sxm"', 8)["contents"]["value"]


def test_definition_and_references(server, checkout, rules):
    family, entry_point = server.at("definition", rules, NORM, 10)
    assert server.text_in(rules.with_name("KERNEL_FAMILIES.toml"), family["range"]) == "norm::rms_norm_residual"
    assert entry_point["uri"] == rules.with_name("rms_norm.cu").as_uri()
    assert entry_point["range"]["start"] == {"line": 379, "character": 27}
    found = server.at("references", rules, 'func = "dense_gemv_ba_gates"', 10, context={"includeDeclaration": True})
    assert (checkout / "kernels/hopper/common/FUSIONS.toml").as_uri() in {each["uri"] for each in found}


def test_links(server, rules):
    link = of(server, "documentLink", rules)[0]
    assert server.text_in(rules, link["range"]) == "k/rms_norm.cu:379-382"
    assert link["target"] == rules.with_name("rms_norm.cu").as_uri() + "#L379"


def test_a_client_without_a_tree_gets_a_flat_outline(checkout):
    with Session(checkout, capabilities={"textDocument": {}}) as plain:
        outline = of(plain, "documentSymbol", checkout / "kernels/gb10/common/KERNEL_FAMILIES.toml")
    family, point = outline[1:3]
    assert (family["name"], point["name"], point["containerName"]) == ("embed_copy", "point", "embed_copy")
    assert family["location"]["range"]["start"]["line"] == 65


def test_outline_symbols_folds_and_hints(server, rules):
    outline = of(server, "documentSymbol", rules)
    assert sum(symbol["kind"] == 6 for symbol in outline) == 169
    assert outline[0]["name"] == "embed_row_copy" and outline[0]["detail"].startswith("memory · rows 1–128 · decode")
    assert "norm::rms_norm_residual" in [
        each["name"] for each in server.request("workspace/symbol", {"query": "rmsres"})
    ]
    id_line = outline[0]["selectionRange"]["start"]["line"]
    assert of(server, "foldingRange", rules)[0] == {
        "startLine": id_line,
        "endLine": id_line + 9,
        "collapsedText": "embed_row_copy",
    }
    [hint] = of(server, "inlayHint", rules, range=outline[1]["range"])
    assert (hint["label"], hint["position"]["character"]) == (
        "memory",
        len(f'kernels = [{{ module = "norm", {NORM} }}]'),
    )


def test_completion_after_wide_characters(server, rules):
    server.replace(rules, f'module = "norm", {NORM} }}]', 'x = "🚀", module = "argmax", func = "ar')
    items = server.at("completion", rules, 'func = "ar\n', 10)["items"]
    assert [item["label"] for item in items] == ["argmax_bf16", "argmax_bf16_batch", "argmax_bf16_batch_lp"]
    assert server.text_in(rules, items[0]["textEdit"]["range"]) == "ar"
    assert "`memory`" in items[0]["documentation"]["value"]


def test_fixes_reach_other_files_and_keep_their_line_endings(server, opened):
    hardware = opened("gb10/HARDWARE.toml", lambda text: text.replace("\n", "\r\n"))
    rules = opened("gb10/common/FUSIONS.toml")
    [violation] = [each for each in server.current(rules) if each["code"] == "policy-violation"]
    [action] = actions(server, rules, violation).values()
    assert [each["code"] for each in action["diagnostics"]] == ["policy-violation"]
    apply(server, action["edit"])
    server.wait_for(rules, lambda found: codes(found) == ["kernel-in-no-family"] * 60)
    assert "\n" not in server.texts[hardware.as_uri()].replace("\r\n", "")


def test_a_rename_there_and_back(server, checkout, opened, rules):
    for path in (
        "gb10/HARDWARE.toml",
        "gb10/common/KERNEL_FAMILIES.toml",
        "hopper/HARDWARE.toml",
        "hopper/common/FUSIONS.toml",
    ):
        opened(path)
    before, old = dict(server.texts), 'func = "dense_gemv_bf16"'
    assert server.at("prepareRename", rules, old, 10)["placeholder"] == "gemv::dense_gemv_bf16"
    apply(server, server.at("rename", rules, old, 10, newName="mv::dense"))
    assert server.texts != before and '"gemv::dense_gemv_bf16"' not in "".join(server.texts.values())
    apply(server, server.at("rename", rules, 'func = "dense"', 10, newName="gemv::dense_gemv_bf16"))
    assert server.texts == before
    with pytest.raises(RequestError, match="`norm::rms_norm` is taken"):
        server.at("rename", rules, old, 10, newName="norm::rms_norm")


def test_a_client_without_snippets_gets_plain_text_and_one_with_fold_labels_folds_at_the_header(root):
    capabilities = {"textDocument": {"foldingRange": {"foldingRange": {"collapsedText": True}}}}
    rules = root / "kernels/base/common/FUSIONS.toml"
    with Session(root, capabilities=capabilities) as server:
        server.open(rules, '[[rule]]\r\nid = "a"\r\n[[ru')
        item = server.at("completion", rules, '"\r\n[[ru', 7)["items"][0]
        assert (
            item["textEdit"]["newText"].startswith('[[rule]]\r\nid = "new_rule"\r\n') and "insertTextFormat" not in item
        )
        assert of(server, "foldingRange", rules) == [{"startLine": 0, "endLine": 1, "collapsedText": "a"}]


@pytest.mark.parametrize("path", ["Cargo.toml", "kernels/gb10/common/NOTES.toml", "kernels/absent/HARDWARE.toml"])
def test_other_files_get_nothing(server, checkout, path):
    start = {"line": 0, "character": 0}
    everything = {"position": start, "range": {"start": start, "end": start}}
    for method in (
        "hover",
        "definition",
        "completion",
        "prepareRename",
        "documentLink",
        "documentSymbol",
        "foldingRange",
        "inlayHint",
    ):
        assert not of(server, method, checkout / path, **everything)
    assert not of(server, "codeAction", checkout / path, **everything, context={"diagnostics": []})
