"""A fault stops only the plans that read it."""

import pytest

from circuit_ls.errors import UserError
from circuit_ls.planner.choice import choose
from circuit_ls.planner.compare.plan_set import project_plans
from circuit_ls.planner.compare.why import rules_named
from circuit_ls.planner.errors import BlockedError
from circuit_ls.planner.preflight import checked_device
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.cli.running import edit, run
from tests.planner.toy import MODEL, rule, texts

BASE_RULES, CHILD_RULES = (f"kernels/{name}/common/FUSIONS.toml" for name in ("base", "child"))
DEVICES = "kernels/DEVICES.toml"
FILES = texts(
    [rule("r", "silu_mul")],
    devices=[{"id": "first", "class": "child"}, {"id": "second", "sm_count": 2}, {"id": "third"}],
    files={
        "kernels/child/HARDWARE.toml": '[hardware]\narch = "sm_1"\ninherits = "base"\n',
        CHILD_RULES: 'schema = 1\ninherits = "base"\n',
    },
)


def project_after(path, old, new):
    assert old in FILES[path]
    return Project(MemoryFiles(FILES | {path: FILES[path].replace(old, new, 1)}))


@pytest.mark.parametrize(
    ("path", "old", "new", "stopped"),
    [
        (CHILD_RULES, "schema = 1", "schema = ", {"first"}),
        (CHILD_RULES, "schema = 1", 'schema = 1\nremove = ["nothing"]', {"first"}),
        (BASE_RULES, '"once"', '"twice"', {"first", "second", "third"}),
        (DEVICES, "sm_count = 2", 'sm_count = "two"', {"second"}),
        (DEVICES, "sm_count = 2", "sm_count = ", {"second"}),
        (DEVICES, "sm_count = 2\n", "", {"second"}),
        (BASE_RULES, "priority = 10", "priority = 10\nwarps = 4", set()),
    ],
)
def test_which_devices_an_error_stops(path, old, new, stopped):
    plans, failed = project_plans(project_after(path, old, new)), set()
    for job in (job for job in plans.jobs if job.run.mode == "decode"):
        try:
            assert plans.deployment(job).plan(job.run).grouping.counts["r"] == 2
        except BlockedError as error:
            assert f"{path}:" in str(error)
            failed.add(job.device)
    assert failed == stopped


def test_the_default_passes_over_a_device_that_gives_no_figure_and_says_so():
    skipped, figure = [], "memory_bandwidth_gbps = 1"
    before, _, after = FILES[DEVICES].partition('id = "second"')
    broken = before + 'id = "second"' + after.replace(figure, f"{figure}e-40", 1)
    model, device = choose(Project(MemoryFiles(FILES | {DEVICES: broken})), on_skip=skipped.append)
    assert (model.label, device, len(skipped)) == (MODEL.id, "third", 1)
    assert "no estimate for the device `second`" in skipped[0]


def test_a_device_is_not_called_unknown_for_an_error_that_hides_it():
    project = project_after(DEVICES, 'id = "second"', 'id = "second')
    with pytest.raises(BlockedError, match=rf"{DEVICES}:\d+"):
        checked_device(project, "second")
    with pytest.raises(UserError, match=r"there is no device `thirt`.*did you mean `third`"):
        checked_device(project_after(DEVICES, "sm_count = 2", "sm_count = 3"), "thirt")


def test_a_rule_is_not_called_unknown_for_its_own_error():
    with pytest.raises(BlockedError, match="`r` cannot be judged"):
        rules_named(project_after(BASE_RULES, '"once"', '"twice"'), "r")


@pytest.mark.parametrize("flags", [[], ["--mode", "decode"], ["--format", "json"], ["--offline"]])
@pytest.mark.parametrize(
    ("path", "old"),
    [
        ("kernels/hopper/common/FUSIONS.toml", "priority = "),
        ("kernels/circuits/INSTANCES.toml", "golden = "),
        ("kernels/circuits/dense.toml", "arch = "),
    ],
)
def test_an_unknown_key_is_named_beside_the_whole_plan(example_copy, path, old, flags):
    command = ["plan", "--root", example_copy, "--checkpoint", "example/dense-8b-speculative", *flags]
    clean = run(*command)
    line = edit(example_copy / path, f"\n{old}", f"\nzebra = 1\n{old}") + 1
    status, out, err = run(*command)
    assert (clean.status, status) == (0, 1)
    assert f"Planned despite an error: {path}:{line}:1" in err
    assert out == clean.out or ("zebra" in out and len(out) > len(clean.out))


def test_a_newer_key_is_left_out_and_named(example_copy):
    source = example_copy / "crates/circuit/src/rules.rs"
    source.parent.mkdir(parents=True)
    fields = "id pattern kernels repeat emitter rows modes numerics priority cite zebra"
    head = "#[derive(Deserialize)]\n#[serde(deny_unknown_fields)]\nstruct Rule {\n"
    source.write_text(head + fields.replace(" ", ": u32,\n") + ": u32,\n}\n")
    edit(example_copy / "kernels/hopper/common/FUSIONS.toml", "\npriority = ", "\nzebra = 1\npriority = ")
    status, report, _ = run("plan", "--root", example_copy)
    assert status == 0
    assert any("Left out of the plan" in line and "zebra" in line for line in report.splitlines())
