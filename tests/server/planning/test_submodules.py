"""The editor's impact with `kernels/` as a submodule."""

from tests.history import as_submodule, committed, edit_entry, git
from tests.needs import project_copy
from tests.server.planning.client import CHANGED, DEVICES, FUSIONS, edit
from tests.server.session import Session

DEMOTION = "add_norm_fused", "priority = 50", "priority = 1"


def impact(session, **options):
    return session.command("circuit.impact", options)["markdown"]


def test_the_impact_is_that_of_plain_files_and_follows_a_checkout_in_the_submodule(example_copy, tmp_path):
    plain = committed(project_copy(example_copy, tmp_path / "plain"))
    with Session(plain) as session:
        edit(session.open(plain / FUSIONS), plain / FUSIONS, *DEMOTION)
        expected = impact(session)
    assert "add_norm_fused → residual_add, rms_norm" in expected

    kernels = as_submodule(example_copy, "kernels") / "kernels"
    edit_entry(example_copy / FUSIONS, *DEMOTION)
    committed(kernels)
    with Session(example_copy, options={"projectChanged": True}) as session:
        assert impact(session.open(example_copy / DEVICES)) == expected
        told = len(session.sent(CHANGED))
        git(kernels, "checkout", "--quiet", "HEAD~1")
        session.until(lambda: len(session.sent(CHANGED)) > told)
        assert impact(session).startswith("No plan changes")
        edit(session.open(example_copy / FUSIONS), example_copy / FUSIONS, *DEMOTION)
        assert impact(session) == expected

        git(example_copy, "update-index", "--cacheinfo", f"160000,{'1' * 40},kernels")
        git(example_copy, "commit", "--quiet", "--message", "A commit that nobody has")
        page = session.command("circuit.impact")
        assert (page["ok"], "is not fetched" in page["markdown"]) == (False, True)
        assert session.log == ""
