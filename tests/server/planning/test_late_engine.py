"""The engine's later entries and models, from the command line to the editor's lenses and preview."""

import re

import pytest

from circuit_ls.model.catalog import list_models
from tests.checking import pristine
from tests.cli.running import run
from tests.formats.test_late_entries import applied, cases
from tests.late import late_files
from tests.needs import project_copy
from tests.server.planning.client import IN_BACKGROUND, fresh_titles
from tests.server.session import Session


def written(corpus, texts, root):
    project_copy(corpus, root)
    for path, text in texts.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


@pytest.fixture(scope="module")
def unedited(corpus):
    return run("plan", "--root", corpus)


@pytest.mark.parametrize("case", cases("valid.json"), ids=lambda case: case and case["name"])
def test_with_a_later_entry_the_default_model_has_its_report(corpus, unedited, tmp_path, case):
    root = written(corpus, applied([*case.get("with", ()), case], corpus)[0], tmp_path)
    status, report, errors = run("plan", "--root", root)
    assert (status, errors) == (unedited.status, unedited.err)
    assert re.search(r"(?m)^# .*", unedited.out)[0] in report
    with Session(root) as session:
        preview = session.open(root / "kernels/DEVICES.toml").command("circuit.report", {"show": False})
    assert (preview["ok"], preview["markdown"]) == (True, report)


def test_every_later_model_has_a_preview_and_lenses(corpus, tmp_path):
    root = written(corpus, late_files().texts, tmp_path)
    later = set(list_models(pristine(root))) - set(list_models(pristine(corpus)))
    assert len(later) == 10
    devices, fusions = root / "kernels/DEVICES.toml", root / "kernels/gb10/common/FUSIONS.toml"
    with Session(root, settings=IN_BACKGROUND) as session:
        session.open(devices).open(fusions)
        for model in sorted(later):
            session.command("circuit.select", {"checkpoint": model.id, "precision": model.precision})
            preview = session.command("circuit.report", {"show": False, "html": True})
            assert preview["ok"], preview["markdown"]
            assert model.id in preview["html"]
            assert all("tok/s" in title for title in fresh_titles(session, devices).values()), model
        assert not any("cannot be planned" in title for title in fresh_titles(session, fusions).values())
        assert session.log == ""
