"""What a client gets beside a report's text, and the drafts."""

import pytest

from tests.history import committed
from tests.server.planning.client import CHANGED, DEVICES, FUSIONS, edit, path_of
from tests.server.session import RequestError, Session, codes

OVERLAY = "kernels/b200/common/FUSIONS.toml"
INSTANCES = "kernels/circuits/INSTANCES.toml"
WITH_GAPS = {"checkpoint": "example/dense-70b-fp8", "hardware": "b200"}


@pytest.fixture
def session(example_copy):
    with Session(example_copy, options={"projectChanged": True}) as session:
        yield session
        assert session.log == ""


def named(session, place):
    return session.text_in(path_of(place["uri"]), place["range"])


def test_links_and_blocks_say_what_the_markdown_says(session, example_copy):
    report = session.command("circuit.report", {"hardware": "b200", "blocks": True})
    links = {(link["kind"], link["name"]): link for link in report["links"]}
    assert {kind for kind, _ in links} == {"rule", "family", "device"}
    assert all(named(session, link) == f'"{name}"' for (_, name), link in links.items())
    assert path_of(links["rule", "head_gemm"]["uri"]) == example_copy / OVERLAY
    headings = [
        "".join(span["text"] for span in block["spans"]) for block in report["blocks"] if block.get("level") == 2
    ]
    assert headings == [line[3:] for line in report["markdown"].splitlines() if line.startswith("## ")]
    cells = [cell for block in report["blocks"] for row in block.get("rows", ()) for cell in row]
    assert {"text": "head_gemm", "kind": "rule"} in [span for cell in cells for span in cell]


def test_an_error_elsewhere_or_an_unknown_key_leaves_a_report_that_lists_it(session, example_copy):
    edit(session.open(example_copy / OVERLAY), example_copy / OVERLAY, "head_gemm", '"once"', '"onse"')
    edit(session.open(example_copy / FUSIONS), example_copy / FUSIONS, "argmax", "repeat", "brand_new = 1\nrepeat")
    report = session.command("circuit.report", {"hardware": "h100-sxm"})
    assert (report["ok"], report["failure"], codes(report["problems"])) == (
        True,
        None,
        ["rule-bad-repeat", "unknown-key"],
    )
    assert "brand_new" in report["markdown"]
    refused = session.command("circuit.report", {"hardware": "b200"})
    assert (refused["ok"], codes(refused["problems"])) == (False, ["rule-bad-repeat"])


def test_a_failure_gives_the_places_that_it_names(session, example_copy):
    fusions = example_copy / FUSIONS
    edit(session.open(fusions), fusions, "argmax", "repeat", "dims = { stages = { min = 1 } }\nrepeat")
    report = session.command("circuit.report", {"hardware": "b200"})
    places = {path_of(place["uri"]): place for place in report["places"]}
    assert list(places) == [fusions]
    assert all(place["text"] in report["failure"] for place in places.values())
    line = places[fusions]["range"]["start"]["line"]
    assert session.texts[fusions.as_uri()].splitlines()[line : line + 2] == ["[[rule]]", 'id = "argmax"']


def test_a_selected_device_that_is_gone_is_named_and_comes_back(session, example_copy):
    def choices():
        results = session.command("circuit.targets"), session.command("circuit.report")
        return [(each["hardware"], each["missing"]) for each in results]

    session.command("circuit.select", {"hardware": "spark", "checkpoint": "example/dense-8b", "remembered": True})
    assert choices() == [("h100-sxm", {"hardware": "spark"})] * 2
    assert session.command("circuit.report")["checkpoint"] == "example/dense-8b"
    session.open(example_copy / DEVICES).replace(example_copy / DEVICES, 'id = "gb10"', 'id = "spark"')
    assert choices() == [("spark", {})] * 2


def test_the_impact_can_follow_edits_on_disk(session, example_copy):
    committed(example_copy)
    assert session.command("circuit.impact", {"blocks": True})["blocks"][0]["type"] == "heading"
    circuit = example_copy / "kernels/circuits/configs/example--dense-70b-fp8/config.json"
    circuit.write_text(circuit.read_text().replace('layers": 80', 'layers": 40'))
    session.until(lambda: session.sent(CHANGED))
    assert "example/dense-70b-fp8" in session.command("circuit.impact")["markdown"]


def test_the_preview_files_go_with_the_server(session):
    report = session.command("circuit.report", {"html": True})
    files = [path_of(report["uri"]), path_of(report["htmlUri"])]
    assert all(file.exists() for file in files)
    session.request("shutdown", None)
    session.notify("exit", None)
    session.process.wait(30)
    assert not any(file.exists() for file in files)


def apply_to_buffers(session, workspace_edit):
    changes = workspace_edit.get("changes") or {
        each["textDocument"]["uri"]: each["edits"] for each in workspace_edit["documentChanges"] if "edits" in each
    }
    for uri, edits in changes.items():
        file = path_of(uri)
        text = session.open(file, None if file.exists() else "").texts[uri]
        spans = [(*(session.offset(text, each["range"][end]) for end in ("start", "end")), each) for each in edits]
        for start, end, each in sorted(spans, key=lambda span: -span[0]):
            session.edit(file, start, end, each["newText"])


def test_a_drafted_rule_closes_its_gap(session):
    gap = session.command("circuit.report", WITH_GAPS)["gaps"][0]
    draft = session.command("circuit.draftRule", WITH_GAPS | {"site": gap["site"]})
    apply_to_buffers(session, draft["edit"])
    text = session.texts[draft["location"]["uri"]]
    assert text[session.offset(text, draft["location"]["range"]["start"]) :].startswith("TODO")
    report = session.command("circuit.report", WITH_GAPS | {"show": False})
    assert (report["problems"], draft["label"].split()[-1] in report["markdown"]) == ([], True)
    with pytest.raises(RequestError, match="nowhere"):
        session.command("circuit.draftRule", {"site": "nowhere"})


def test_a_draft_may_change_only_a_family(session, example_copy):
    path = example_copy / FUSIONS.replace("FUSIONS", "KERNEL_FAMILIES")
    edit(session.open(path), path, "sample", 'out = ["i32"]', 'out = ["f32"]')
    draft = session.command("circuit.draftRule", {"site": "head.argmax", "kernel": "sample::argmax_rows"})
    assert list(draft["edit"]["changes"]) == [draft["location"]["uri"]] == [path.as_uri()]


def test_a_rule_is_drafted_for_a_gap_that_only_the_named_load_has(session):
    site = {"hardware": "h100-sxm", "site": "head.argmax"}
    with pytest.raises(RequestError, match="a rule already covers"):
        session.command("circuit.draftRule", site)
    apply_to_buffers(session, session.command("circuit.draftRule", site | {"concurrency": 100_000})["edit"])
    with pytest.raises(RequestError, match="a rule already covers"):
        session.command("circuit.draftRule", site | {"concurrency": 100_000})


def test_a_position_is_located_and_one_in_no_file_is_not(session):
    def located(name):
        return session.command("circuit.locate", {"kind": "position", "name": name})

    assert located(f"{DEVICES}:3:1")["range"]["start"] == {"line": 2, "character": 0}
    assert [located(name) for name in ("kernels/none.toml:3:1", f"{DEVICES}:0:0", DEVICES)] == [None] * 3


def test_a_drafted_recipe_creates_its_table_and_can_be_planned(session, example_copy):
    before = sorted(example_copy.rglob("*"))
    checkpoint = session.command("circuit.targets")["draftable"][0]
    session.answers["workspace/applyEdit"] = {"applied": True}
    draft = session.command("circuit.draftRecipe", {"checkpoint": checkpoint, "apply": True})
    assert [each["edit"] for each in session.sent("workspace/applyEdit")] == [draft["edit"]]
    assert draft["edit"]["documentChanges"][0]["kind"] == "create"
    apply_to_buffers(session, draft["edit"])
    assert session.command("circuit.report", {"checkpoint": draft["label"].split()[-1]})["ok"]
    assert sorted(example_copy.rglob("*")) == before
