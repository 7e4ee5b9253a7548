"""One name means one concept, so that a search for a class finds one definition."""

import ast
from collections import defaultdict
from pathlib import Path

import circuit_ls


def test_no_class_name_is_defined_twice():
    package, places = Path(circuit_ls.__file__).parent, defaultdict(list)
    for path in sorted(package.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(f"{path.relative_to(package)}:{node.lineno}")
    assert "Project" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
