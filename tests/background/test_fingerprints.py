import pytest

from circuit_ls.background.fingerprints import changed_definitions, definition_digests
from circuit_ls.project.files import MemoryFiles
from circuit_ls.project.findings import checked_paths
from circuit_ls.project.snapshot import Project
from tests.model.example import EXAMPLE

FUSIONS = "kernels/hopper/common/FUSIONS.toml"


def differs(path, before, after):
    old, new = (Project(MemoryFiles({path: text}, EXAMPLE)) for text in (before, after))
    return changed_definitions(new, definition_digests(old, [path])) == {path}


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
