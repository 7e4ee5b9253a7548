"""The commands, against a real server process."""

import re

import pytest

from circuit_ls.cli.main import main
from tests.history import committed, git
from tests.server.planning.client import CHANGED, DEVICES, FUSIONS, INVALID, edit, path_of, progress, start
from tests.server.session import RequestError, Session

RECIPE = "example/dense-8b-speculative"


@pytest.fixture
def session(example_copy):
    with Session(example_copy, options={"projectChanged": True}) as session:
        yield session


def decode_time(report):
    return float(re.search(r"^\| decode C=1 [^|]*\| (\d+\.\d{3})", report["markdown"], re.MULTILINE)[1])


def test_the_report_is_what_plan_prints_and_is_shown(session, example_copy, capsys):
    before = sorted(example_copy.rglob("*"))
    report = session.command(
        "circuit.report", {"checkpoint": "example/dense-70b-fp8", "hardware": "b200", "html": True}
    )
    main(["plan", "--root", str(example_copy), "--checkpoint", "example/dense-70b-fp8", "--hardware", "b200"])
    assert report["markdown"] == capsys.readouterr().out == path_of(report["uri"]).read_text("utf-8")
    assert report["html"] == path_of(report["htmlUri"]).read_text("utf-8")
    assert (report["ok"], report["hardware"], report["root"]) == (True, "b200", example_copy.as_uri())
    assert [shown["uri"] for shown in session.sent("window/showDocument")] == [report["uri"]]
    assert len(progress(session, "begin")) == len(progress(session, "end")) == 1
    assert progress(session, "report")
    assert sorted(example_copy.rglob("*")) == before


def test_the_report_follows_unsaved_edits_and_the_disk(session, example_copy):
    devices = example_copy / DEVICES
    whole = decode_time(session.open(devices).command("circuit.report"))
    assert session.sent(CHANGED) == []
    edit(session, devices, "h100-sxm", "= 3350", "= 1675")
    assert decode_time(session.command("circuit.report", {"show": False})) == pytest.approx(2 * whole, rel=1e-3)
    assert session.sent(CHANGED) == [{"root": example_copy.as_uri()}]
    assert len(session.sent("window/showDocument")) == 1
    session.close(devices)
    assert decode_time(session.command("circuit.report")) == whole


def test_a_config_that_only_the_worker_read_is_watched(session, example_copy):
    config = example_copy / "models" / "mine" / "config.json"
    config.parent.mkdir(parents=True)
    config.write_text((example_copy / "kernels/circuits/configs/example--dense-8b/config.json").read_text())
    report = session.command("circuit.report", {"checkpoint": "models/mine"})
    assert (report["ok"], report["checkpoint"]) == (True, str(config.parent))
    session.settle(1)
    told = len(session.sent(CHANGED))
    config.write_text(config.read_text().replace('layers": 32', 'layers": 16'))
    session.until(lambda: len(session.sent(CHANGED)) > told)
    assert decode_time(session.command("circuit.report", {"checkpoint": report["checkpoint"]})) < decode_time(report)


def test_errors_are_listed_with_their_places(session, example_copy):
    fusions = example_copy / FUSIONS
    edit(session.open(fusions), fusions, "argmax", '"once"', '"onse"')
    report = session.command("circuit.report")
    (problem,) = report["problems"]
    assert not report["ok"]
    assert (problem["code"], session.text_in(fusions, problem["range"])) == ("rule-bad-repeat", '"onse"')
    assert f"{FUSIONS}:{problem['range']['start']['line'] + 1}:" in report["markdown"]
    assert session.command("circuit.targets")["devices"][0] == "h100-sxm"


def test_an_error_lowered_in_the_settings_does_not_stop_the_report(example_copy):
    fusions = example_copy / FUSIONS
    with Session(example_copy, settings={"severity": {"unknown-key": "warning"}}) as session:
        edit(session.open(fusions), fusions, "argmax", "repeat", "brand_new = 1\nrepeat")
        assert session.command("circuit.report")["ok"]


@pytest.mark.parametrize(("field", "known"), [("hardware", "gb300"), ("checkpoint", "example/dense-70b-fp8")])
def test_an_unknown_target_lists_the_known_ones(session, field, known):
    report = session.command("circuit.report", {field: "nope"})
    assert not report["ok"]
    assert known in report["markdown"]
    with pytest.raises(RequestError, match=known):
        session.command("circuit.select", {field: "nope"})


def test_a_selection_lasts_even_when_its_device_is_gone(session, example_copy):
    def chosen(result):
        return result["checkpoint"], result["hardware"]

    targets = session.command("circuit.targets")
    assert targets["checkpoints"] == [RECIPE, "example/moe-mixed", "example/dense-70b-fp8", "example/dense-8b"]
    assert chosen(targets) == (RECIPE, "h100-sxm")
    assert chosen(session.command("circuit.report", {"checkpoint": "example/dense-8b"})) == (RECIPE, "h100-sxm")
    session.command("circuit.select", {"hardware": "gb10"})
    assert chosen(session.command("circuit.select", {"checkpoint": "example/dense-8b"})) == ("example/dense-8b", "gb10")
    assert chosen(session.command("circuit.report")) == ("example/dense-8b", "gb10")
    session.open(example_copy / DEVICES).replace(example_copy / DEVICES, 'id = "gb10"', 'id = "spark"')
    report = session.command("circuit.report")
    assert (chosen(report), report["ok"]) == (("example/dense-8b", "gb10"), False)


def test_arguments_may_be_missing_or_extra_and_a_wrong_one_is_named(session, tmp_path):
    assert session.request("workspace/executeCommand", {"command": "circuit.report"})["ok"]
    for arguments in ([None], [[]], [{"hardware": None, "future": 1}], [{}, "more"]):
        assert session.command("circuit.report", *arguments)["ok"]
    wrong = {
        "must be an object": 7,
        "`hardware` must be a string": {"hardware": ["b200"]},
        "`show` must be true or false": {"show": "no"},
        "`recipe` or `declared`": {"precision": {}},
        "no project": {"uri": "untitled:1"},
    }
    for message, argument in wrong.items():
        for command in ("report", "targets", "select", "impact", "locate"):
            with pytest.raises(RequestError, match=message) as raised:
                session.command(f"circuit.{command}", argument)
            assert raised.value.code == INVALID
    with pytest.raises(RequestError, match=r"circuit\.report"):
        session.command("circuit.reprot")
    for odd in ("a\0b", "\ud800", "x" * 5000, str(tmp_path)):
        assert "internal" not in session.command("circuit.report", {"checkpoint": odd})["markdown"]
    assert session.log == ""


def test_with_no_project_the_answer_says_so():
    with Session() as session, pytest.raises(RequestError, match="no project in the workspace"):
        session.command("circuit.report")


def test_the_report_is_returned_when_it_cannot_be_shown(session, example_copy):
    session.answers["window/showDocument"] = OSError("no such viewer")
    session.answers["window/workDoneProgress/create"] = OSError("no progress")
    assert session.command("circuit.report")["ok"]
    assert session.sent("$/progress") == []
    with Session(example_copy, capabilities={"window": {}}) as plain:
        assert plain.command("circuit.report")["ok"]
        assert [message["method"] for message in plain.received if "window/" in message.get("method", "")] == []


def test_a_cache_that_cannot_be_written_gets_one_message(example_copy, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with Session(example_copy) as session:
        reports = [session.command("circuit.report", {"show": False, "html": True}) for _ in range(2)]
        assert [(each["ok"], each["uri"], each["htmlUri"]) for each in reports] == [(True, None, None)] * 2
        (warning,) = session.sent("window/showMessage")
        assert "cannot be written" in warning["message"]


def test_locate_finds_the_definition_that_the_device_uses(session, example_copy):
    def located(kind, name, hardware):
        found = session.command("circuit.locate", {"kind": kind, "name": name, "hardware": hardware})
        return found and (path_of(found["uri"]).parts[-3], session.text_in(path_of(found["uri"]), found["range"]))

    assert located("rule", "head_gemm", "b200") == ("b200", '"head_gemm"')
    assert located("rule", "head_gemm", "h100-sxm") == ("hopper", '"head_gemm"')
    assert located("rule", "staging_buffer_busy", None) == ("hopper", '"staging_buffer_busy"')
    assert located("device", "gb10", None) == ("example", '"gb10"')
    assert located("rule", "head_gemv_per_row", "b200") is located("family", "nope", "b200") is None


def test_the_kernels_whose_family_runs_the_op_come_first(session):
    found = session.command("circuit.kernels", {"hardware": "h100-sxm", "op": "rms_norm"})
    fitting = [each for each in found if each["runsOp"]]
    assert fitting == found[: len(fitting)] != found
    assert "norm::rms_norm" in [each["kernel"] for each in fitting]
    anywhere = session.command("circuit.kernels")
    assert [each["kernel"] for each in anywhere] == sorted(each["kernel"] for each in found)
    assert not any(each["runsOp"] for each in anywhere)


def test_impact_compares_the_buffers_with_a_revision(session, example_copy):
    fusions = example_copy / FUSIONS
    assert "cannot read the history" in session.command("circuit.impact")["markdown"]
    committed(example_copy)
    assert session.open(fusions).command("circuit.impact")["markdown"].startswith("No plan changes against `HEAD`")
    edit(session, fusions, "add_norm_fused", "priority = 50", "priority = 1")
    impact = session.command("circuit.impact")
    assert "add_norm_fused → residual_add, rms_norm" in impact["markdown"]
    assert path_of(impact["uri"]).read_text("utf-8") == impact["markdown"]
    assert "git knows no commit `nope`" in session.command("circuit.impact", {"base": "nope"})["markdown"]
    assert git(example_copy, "status", "--porcelain") == ""


def test_a_report_follows_a_selection_that_has_no_answer_yet(example_copy):
    with Session(example_copy) as session:
        start(session, "circuit.select", hardware="b200")
        assert session.command("circuit.report", {"show": False})["hardware"] == "b200"
