"""A fault stops only the plans that read it. `small` is of the class `base`, `large` of `child`, `plain` of `plain`."""

import pytest

from circuit_ls.project.blocking import class_findings, device_findings, registry_errors
from tests.checking import CHILD_FUSIONS, CHILD_HARDWARE, DEVICES, FAMILIES, FUSIONS, HARDWARE, replaced, with_texts

ALL = ["small", "large", "plain"]


@pytest.mark.parametrize(
    ("path", "old", "new", "stopped"),
    [
        (CHILD_FUSIONS, '"reduce"', '"gone"', ["large"]),
        (CHILD_HARDWARE, "[hardware]", "[hardware]\n=", ["large"]),
        (HARDWARE, "min_rows = 1", "min_rows = 0", ["small"]),
        (HARDWARE, "[hardware]", '[hardware]\ninherits = "gone"', ALL),
        (FUSIONS, '"per_row"', '"x"', ALL),
        (FAMILIES, '"branch"', '"x"', ALL),
        (DEVICES, "sm_count = 16", "sm_count = 1.5", ["small"]),
        (DEVICES, 'name = "Large"', 'name = "Large', ["large"]),
        (DEVICES, 'id = "large"', "id = 7", ["large"]),
        (DEVICES, 'id = "large"', 'id = "small"', ["small", "large"]),
        (DEVICES, '[[device]]\nid = "large"', 'id = "large"', ["small", "large"]),
        (DEVICES, 'class = "child"', 'class = "gone"', ["large"]),
        (DEVICES, '"ifndef"', '"x"', ALL),
        ("circuit-ls.toml", '"warning"', '"x"', ALL),
    ],
)
def test_an_error_stops_only_the_devices_that_read_it(path, old, new, stopped):
    project = with_texts(replaced(path, old, new))
    assert [device for device in ALL if device_findings(project, device).stopping] == stopped
    assert registry_errors(project)


def test_a_plan_with_no_device_does_not_read_the_devices():
    assert class_findings(with_texts(replaced(DEVICES, '"ifndef"', '"x"')), "base").stopping == ()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (FUSIONS, "priority = 20", "priority = 20\ncolour = 1"),
        (FUSIONS, "priority = 20", "prority = 20"),
        (FUSIONS, 'id = "norm"', 'di = "norm"'),
        (FUSIONS, '{ module = "gemm"', '{ modul = "gemm"'),
        (FUSIONS, "schema", "shema"),
        (FAMILIES, "[roofline]", "[rooflin]"),
        (FAMILIES, "dram_gbps", "dram_gbs"),
        (HARDWARE, "min_rows", "min_row"),
    ],
)
def test_an_unknown_key_is_named_and_changes_nothing(path, old, new):
    project, clean = with_texts(replaced(path, old, new)), with_texts({})
    stopping, unknown_keys, _ = device_findings(project, "small")
    assert (stopping, [each.code for each in unknown_keys]) == ((), ["unknown-key"])
    assert registry_errors(project) == unknown_keys
    for read in ("rule_set", "manifest", "hardware"):
        assert getattr(project, read)("base") == getattr(clean, read)("base")


def test_a_misspelt_header_costs_only_its_own_entry():
    project = with_texts(replaced(FUSIONS, '[[rule]]\nid = "norm"', '[[rules]]\nid = "norm"'))
    assert device_findings(project, "small").stopping == ()
    assert [rule.id for rule in project.rule_set("base").rules][:2] == ["embed", "norm_quant"]


def test_a_misspelt_required_key_with_a_value_of_another_type_leaves_the_key_missing():
    project = with_texts(replaced(FUSIONS, "priority = 20", 'prority = "high"'))
    assert [each.code for each in device_findings(project, "small").stopping] == ["missing-key"]
