"""This module picks the model directory whose kernel sources serve a checkpoint that has no recipe."""

import tomllib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from circuit_ls.equality import is_same
from circuit_ls.model.checkpoint.json_object import JsonObject
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.parser import parse

# The engine looks in this class, whatever the device is.
_REFERENCE_CLASS = "gb10"
_ABSENT = object()
_TESTS: dict[str, Callable[[Any], bool]] = {
    "present": lambda value: value is not _ABSENT and value is not None,
    "null": lambda value: value is None,
    "zero or absent": lambda value: value in (0, None, _ABSENT),
    "three numbers with a positive sum": lambda value: (
        isinstance(value, list) and [type(item) for item in value] == [int] * 3 and sum(value) > 0
    ),
}


class KernelModel(NamedTuple):
    name: str | None
    why_none: str = ""


class _Claims(NamedTuple):
    """This record holds the models that one MODEL.toml says it serves."""

    types: list[tuple[object, object]]  # Each pair is a model type and a hidden size.
    names: list[str]


def kernel_model(project: Project, checkpoint_id: str, config: JsonObject, model: JsonObject) -> KernelModel:
    """Returns the model directory, or the reason why none fits, which never stops a plan.

    `model` is the object with the model's own keys.
    """
    engine_type = config.values.get("model_type")
    for entry in reversed(_engine_types()):
        if entry["model_type"] == engine_type and _holds(entry, config):
            if "rejects" in entry:
                return KernelModel(None, entry["rejects"])
            engine_type = entry["type"]
            break
    reference = _claims_in(project, [_REFERENCE_CLASS])
    claims = reference or _claims_in(project, project.listing("kernels").folders)
    sized, unsized = (
        [name for name, claim in claims.items() if (engine_type, size) in claim.types]
        for size in (model.values.get("hidden_size"), None)
    )
    candidates = sized or unsized
    named = [name for name in candidates if any(part in checkpoint_id.lower() for part in claims[name].names)]
    # Another class may have only some of the models, so there a single candidate must also match by name.
    for choice in (candidates, named) if reference else (named,):
        if len(choice) == 1:
            return KernelModel(choice[0])
    if not candidates or not reference:
        return KernelModel(None, "no MODEL.toml fits it")
    return KernelModel(None, f"`match_names` does not decide between {', '.join(candidates)}")


@cache
def _engine_types() -> list[dict[str, Any]]:
    return list(tomllib.loads(Path(__file__).with_name("engine_types.toml").read_text("utf-8"))["entry"])


def _holds(entry: dict[str, Any], config: JsonObject) -> bool:
    equal = all(is_same(_lookup(config, path), value) for path, value in entry["equals"].items())
    return equal and all(_TESTS[test](_lookup(config, path)) for path, test in entry["is"].items())


def _lookup(config: JsonObject, path: str) -> object:
    value: object = config.written
    for key in path.split("."):
        value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _claims_in(project: Project, classes: Iterable[str]) -> dict[str, _Claims]:
    found: dict[str, _Claims] = {}
    for class_name in classes:
        for name in project.listing(f"kernels/{class_name}").folders:
            if claims := _claims(project, f"kernels/{class_name}/{name}/MODEL.toml"):
                found.setdefault(name, claims)
    return found


@memoized
def _claims(project: Project, path: str) -> _Claims | None:
    if not isinstance(text := project.answer(path), str):
        return None
    document = parse(text).root.plain()
    entries = [entry for entry in _list_at(document, "model_types") if isinstance(entry, dict)]
    names = [name.lower() for name in _list_at(document.get("model"), "match_names") if isinstance(name, str) and name]
    return _Claims([(entry.get("model_type"), entry.get("hidden_size")) for entry in entries], names)


def _list_at(table: object, key: str) -> list[object]:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, list) else []
