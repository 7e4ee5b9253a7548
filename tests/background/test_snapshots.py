"""What a worker reads from disk, and which of its results it calls outdated."""

import os

import pytest

from circuit_ls.background.handlers import perform
from circuit_ls.background.snapshots import RecentProjects, meaning
from circuit_ls.background.tasks import FindOutdated, PageOptions, PlanProject, Subject, Target, WriteReport
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.findings import checked_paths
from circuit_ls.project.snapshot import Project
from tests.model.example import EXAMPLE
from tests.server.planning.client import with_sources

FUSIONS = "kernels/hopper/common/FUSIONS.toml"


def test_a_new_file_is_read_again_though_its_size_and_times_are_the_same(tmp_path, monkeypatch):
    """The mock is a file system whose clock has not ticked between the two writes."""
    file, history = tmp_path / "a.cu", RecentProjects().at(tmp_path)
    file.write_text("first")
    stat, status = os.stat, file.stat()
    monkeypatch.setattr(os, "stat", lambda path, **keys: status if str(path) == str(file) else stat(path, **keys))
    assert history.next(Subject(tmp_path)).answer("a.cu") == "first"
    file.write_text("other")
    assert history.next(Subject(tmp_path)).answer("a.cu") == "other"


def differs(path, before, after):
    old, new = (Project(MemoryFiles({path: text}, EXAMPLE)) for text in (before, after))
    return meaning(old, path) != meaning(new, path)


@pytest.mark.parametrize("pair", ['rule = "@"', 'rule = ["@"]', 'rule.owner = "@"', 'rule = [{ cite = "@" }]'])
def test_a_key_called_rule_counts_like_any_other_outside_the_rule_files(pair):
    paths = [path for path in checked_paths(Project(EXAMPLE)) if not path.endswith(("FUSIONS.toml", ".md"))]
    assert "kernels/hopper/HARDWARE.toml" in paths
    for path in paths:
        assert differs(path, *(f"{pair.replace('@', word)}\n{EXAMPLE.read(path)}" for word in "ab")), path


def test_a_rules_citation_does_not_count_but_a_routes_does_as_reports_print_it():
    text = EXAMPLE.read(FUSIONS)
    rules, header, routes = text.partition("[[runtime]]")
    assert not differs(FUSIONS, text, rules.replace('cite = "', 'cite = "see ') + header + routes)
    assert differs(FUSIONS, text, rules + header + routes.replace('cite = "', 'cite = "see ', 1))
    assert differs(FUSIONS, text, text.replace("priority = 50", "priority = 51"))


def test_the_worker_calls_a_result_outdated_only_if_what_it_used_has_changed(example_copy):
    source, projects, both = with_sources(example_copy), RecentProjects(), frozenset([PlanProject, WriteReport])
    rules, other_rules = EXAMPLE.read(FUSIONS), "kernels/b200/common/FUSIONS.toml"

    def run(kind, *arguments, buffers=()):
        return perform(kind(Subject(example_copy, dict(buffers)), *arguments), projects, lambda: None, lambda _: None)

    assert run(FindOutdated, both) == both
    run(PlanProject)
    run(WriteReport, Target(hardware="h100-sxm"), PageOptions())
    assert run(FindOutdated, both) == set()
    source.write_text(f"// a remark\n{source.read_text()}")
    assert run(FindOutdated, both) == set()
    assert run(FindOutdated, both, buffers={FUSIONS: f"# a remark\n{rules}"}) == set()
    assert PlanProject in run(FindOutdated, both, buffers={other_rules: "schema = 1"})
    run(WriteReport, Target(hardware="h100-sxm"), PageOptions())
    source.write_text("")
    assert WriteReport in run(FindOutdated, both)
