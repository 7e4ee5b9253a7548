"""The official conformance list, through the same entry-by-entry reader as the registries."""

import base64
import json
import math
import re

from circuit_ls.project.files import UnreadableFileError, decode
from tests.syntax.reading import read_by_entries


def moment(text):
    """One spelling for a date or time."""
    text = re.sub(r"(?<=\d)[ t](?=\d)", "T", text).replace("z", "Z")
    text = re.sub(r"(^|T)(\d\d:\d\d)(?!:)", r"\1\2:00", text)
    return re.sub(r"\.(\d+)", lambda digits: "." + digits[1].ljust(9, "0"), text)


def agrees(value, expected):
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(agrees, value, expected))
    if isinstance(value, dict):
        return value.keys() == expected.keys() and all(agrees(value[key], expected[key]) for key in value)
    kind, text = expected["type"], expected["value"]
    if kind == "float":
        return type(value) is float and (value == float(text) or (math.isnan(value) and math.isnan(float(text))))
    if kind in ("string", "integer", "bool"):
        wanted = text if kind == "string" else json.loads(text)
        return type(value) is type(wanted) and value == wanted
    return moment(value) == moment(text)


def judged_right(case):
    try:
        text = case["toml"] if "toml" in case else decode("case", base64.b64decode(case["toml_base64"]))
    except UnreadableFileError:
        return not case["valid"]
    data, faults = read_by_entries(text)
    return not faults and agrees(data, case["expected"]) if case["valid"] else bool(faults)


def test_every_case_is_judged_right(shared):
    lines = (shared / "corpus/toml-test/toml-1.1.jsonl").read_text("utf-8").split("\n")
    cases = [json.loads(line) for line in lines if line]
    assert len(cases) == 712
    assert [case["name"] for case in cases if not judged_right(case)] == []
