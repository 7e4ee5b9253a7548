import pytest

from circuit_ls.formats.row_table import parse_row_table
from circuit_ls.planner.runs import Run
from circuit_ls.report.golden import file_name
from tests.cli.running import edit, run
from tests.planner.toy import Toy

FUSIONS = "kernels/hopper/common/FUSIONS.toml"
DECODE = "dense-decode-n1.txt"


@pytest.fixture
def golden(example_copy):
    def command(*flags):
        return run("plan", "--root", example_copy, "--golden", example_copy / "plans", *flags)

    assert command().status == 0
    return command


def test_a_file_is_the_offline_plan(example_copy, golden):
    assert (example_copy / "plans" / DECODE).read_text() == run("plan", "--root", example_copy, "--offline").out
    assert golden("--check").status == 0


def test_an_edit_makes_stale_only_the_plans_that_it_changes(example_copy, golden):
    edit(example_copy / FUSIONS, 'func = "attend_verify" }]', 'func = "attend_decode" }]')
    before = {path: path.read_bytes() for path in (example_copy / "plans").iterdir()}
    status, _, err = golden("--check")
    assert (status, "dense-verify-n2.txt is stale" in err, DECODE in err) == (1, True, False)
    assert all(path.read_bytes() == data for path, data in before.items())
    assert (golden().status, golden("--check").status) == (0, 0)


def test_a_missing_or_stray_file_fails_the_check_and_none_is_deleted(example_copy, golden):
    (example_copy / "plans" / DECODE).rename(example_copy / "plans/old.txt")
    status, _, err = golden("--check")
    assert (status, f"{DECODE} does not exist" in err, "old.txt is the plan of no golden" in err) == (1, True, True)
    assert (golden().status, (example_copy / "plans/old.txt").exists(), golden("--check").status) == (0, True, 1)


def test_the_engines_drawings_are_left_alone_and_named_when_their_plan_changes(example_copy, golden):
    drawing = example_copy / "plans/dense-decode-n1.display-w80.txt"
    drawing.write_text("boxes")
    status, _, err = golden("--check")
    assert (status, "display" in err) == (0, False)
    edit(example_copy / FUSIONS, 'func = "attend_verify" }]', 'func = "attend_decode" }]')
    assert "display" not in golden().err
    edit(example_copy / FUSIONS, 'emitter = "sample"', 'emitter = "other"')
    for flags in (["--check"], []):
        err = golden(*flags).err
        assert (f"only the engine can write them: {drawing.name}" in err, "delete" in err) == (True, False)
    assert drawing.read_text() == "boxes"


def test_check_names_the_drawings_only_of_a_stale_plan(example_copy):
    folder = example_copy / "kernels/circuits/plans"
    run("plan", "--root", example_copy, "--golden", folder)
    (folder / "dense-decode-n1.display-ascii-w80.txt").write_text("boxes")
    assert "golden-stale" not in run("check", "--plans", example_copy).out
    edit(example_copy / FUSIONS, 'emitter = "sample"', 'emitter = "other"')
    out = run("check", "--plans", example_copy).out
    assert "the stale drawings (`dense-decode-n1.display-ascii-w80.txt`)" in out


@pytest.mark.parametrize("key", ['stream = "side"', 'scratch = ["moe_routing"]'])
def test_a_plan_whose_digest_is_unknown_is_neither_written_nor_judged(example_copy, golden, key):
    edit(example_copy / FUSIONS, 'emitter = "sample"', f'emitter = "sample"\n{key}')
    (example_copy / "plans" / DECODE).write_text("the engine's own")
    for flags in (["--check"], []):
        lines = golden(*flags).err.splitlines()
        (named,) = [line for line in lines if DECODE in line]
        assert f"has `{key.split()[0]}`" in named
        assert "skipped" in named
    assert (example_copy / "plans" / DECODE).read_text() == "the engine's own"


def test_crlf_is_not_stale(example_copy, golden):
    path = example_copy / "plans" / DECODE
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert golden("--check").status == 0


def test_a_run_that_cannot_be_planned_is_skipped_and_named(example_copy, golden):
    edit(example_copy / "kernels/circuits/INSTANCES.toml", "decode = [1]", "decode = [1], prefill = [8192]")
    status, _, err = golden("--check")
    assert status == 0
    assert any("skipped 1 run: no rule covers" in line and "prefill-n8192.txt" in line for line in err.splitlines())


def test_an_error_in_the_registries_fails_and_writes_nothing(example_copy, golden):
    (example_copy / "plans" / DECODE).unlink()
    line = edit(example_copy / FUSIONS, 'repeat = "once"', 'repeat = "twice"')
    status, _, err = golden()
    assert (status, f"{FUSIONS}:{line}:" in err, (example_copy / "plans" / DECODE).exists()) == (1, True, False)


def test_other_flags_are_refused(golden):
    assert golden("--hardware", "b200")[::2] == (
        2,
        "circuit-ls: --golden writes every run of every golden recipe; leave out --hardware\n",
    )


def test_the_name_of_a_row_tables_file():
    table = Run.of_table(parse_row_table("uncarried: 4x3 2x1!"))
    assert file_name(Toy().deployment().model, table) == "toy-verify_batch-u-4x3_2x1f.txt"


def test_the_corpus_gives_the_engines_files_and_skips_prefill(shared, corpus, tmp_path):
    status, _, err = run("plan", "--root", corpus, "--golden", tmp_path)
    assert (status, err.count("lack the prefill kernels"), list(tmp_path.glob("*prefill*"))) == (0, 1, [])
    for expected in (shared / "corpus/expected/plans").iterdir():
        assert (tmp_path / expected.name).read_bytes() == expected.read_bytes()
