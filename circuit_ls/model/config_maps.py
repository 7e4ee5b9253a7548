"""This module finds the config map of a model type, and checks it against its circuit."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from circuit_ls.formats.circuits.circuits import Circuit
from circuit_ls.formats.circuits.codes import MAP_DIM, MAP_RULE
from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.names import CIRCUITS
from circuit_ls.formats.schema.findings import DropKey, Finding
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.model.checkpoint.json_object import JsonObject, shown
from circuit_ls.model.circuits import circuits_root, named_circuit
from circuit_ls.model.dim_typos import misspelt_dims
from circuit_ls.project.contents import BUILT_IN, contents, file_names, file_path, own_errors, valid_contents
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

MODEL_TYPE = "model_type"


class ConfigMap(NamedTuple):
    at: KeyPath
    circuit: Circuit

    def rules(self, model_type: str, section: str) -> dict[str, KeyPath]:
        """Returns the `dims` or `keys` rules, sorted, with those of the type's variant laid over them."""
        variant = self.at.entries("variant").get(model_type)
        return dict(sorted({**self.at.entries(section), **(variant.entries(section) if variant else {})}.items()))


def map_for(project: Project, config: JsonObject) -> ConfigMap:
    """Returns the checkout's map, or else the built-in one. A broken map stops only the types that it may serve."""
    model_type, known = config.require(MODEL_TYPE, str), dict[str, str]()
    for root in dict.fromkeys((circuits_root(project), BUILT_IN)):
        types = _served_types(project, root)
        serving = [path for path in types if model_type in types[path]]
        if len(serving) > 1:
            raise config.refusal(MODEL_TYPE, f"is claimed by both {serving[0]} and {serving[1]}")
        if serving:
            return config_map(project, serving[0])
        if unclear := [path for path in types if not types[path]]:
            raise refusal(*(each for path in unclear for each in own_errors(project, path)))
        known = {name: path for path in types for name in types[path]} | known
    served = listed(sorted(known), "and", most=40)
    advice = _how_to_serve(project, config, known)
    raise config.refusal(MODEL_TYPE, f"is {shown(model_type)}, but the config maps serve {served}; {advice}")


def _how_to_serve(project: Project, config: JsonObject, maps: Mapping[str, str]) -> str:
    """Returns advice for an unserved model type. A text model needs one map alone, and another when it is nested."""
    model_type = config.require(MODEL_TYPE, str)
    types = f"`model_types = [{shown(model_type)}]`"

    def copy(path: str) -> str:
        return f"its circuit is there already, so copy {path} to a new `.config.toml` in {CIRCUITS}/, with {types}"

    for name, path in maps.items():
        file = contents(project, path)
        if file and file.at.has("nest") and model_type in (f"{name}_text", _nested_type(file.at)):
            return f"this is the text model of {quote(name)}: {copy(path)} and without `nest` and `[root]`"
    for key, value in config.values.items():
        inner = value.get(MODEL_TYPE) if isinstance(value, dict) else None
        if isinstance(inner, str) and inner in maps:
            nested = f"`nest = {shown(key)}`, a `[root]` table, and any `variant.{inner}` under the new type's name"
            return f"{config.name(key)} is a {quote(inner)}: {copy(maps[inner])}, {nested}"
    return f"add it to `model_types` of a map whose circuit describes it, or add a circuit and a map in {CIRCUITS}/"


def _nested_type(at: KeyPath) -> object:
    """Returns the `model_type` that a map requires inside its `nest`, if it requires one."""
    rule = at.entries("keys").get(MODEL_TYPE)
    return rule.value.get("require") if rule and isinstance(rule.value, dict) else None


@memoized
def config_map(project: Project, path: str) -> ConfigMap:
    at = valid_contents(project, path).at
    if findings := list(_own_findings(at)):
        raise refusal(*findings)
    found = ConfigMap(at, named_circuit(project, at.child("arch")))
    if findings := list(_dim_findings(found)):
        raise refusal(*findings)
    return found


@memoized
def _served_types(project: Project, root: str) -> dict[str, list[str]]:
    """Returns the model types of each map, by its path. The list is empty where an error hides it."""
    types = {}
    for path in (file_path(CONFIG_MAP, name, root) for name in file_names(project, CONFIG_MAP, root)):
        stated = file.at.value.get("model_types") if (file := contents(project, path)) else None
        if file:
            types[path] = [name for name in stated if isinstance(name, str)] if isinstance(stated, list) else []
    return types


def _own_findings(at: KeyPath) -> Iterator[Finding[KeyPath]]:
    for present, absent in (("nest", "root"), ("root", "nest")):
        if at.has(present) and not at.has(absent):
            yield at.key(present).finding(MAP_RULE, f"a map with `{present}` also needs `{absent}`", DropKey(present))
    for name in at.entries("variant"):
        if name not in at.value["model_types"]:
            reason = f"{quote(name)} is not in `model_types`"
            yield at.child("variant").key(name).unknown(MAP_RULE, reason, at.value["model_types"])


def _dim_findings(found: ConfigMap) -> Iterator[Finding[KeyPath]]:
    for model_type in found.at.value["model_types"]:
        rules = found.rules(model_type, "dims")
        if missing := [name for name in found.circuit.dims if name not in rules]:
            message = f"{found.circuit.at.path} needs {listed(missing, 'and')}, for which the map has no rule"
            typos = list(misspelt_dims(MAP_DIM, found.at.child("dims"), found.circuit, rules))
            yield from typos or [found.at.key("dims").finding(MAP_DIM, message)]
            return
        for rule in (rule for rule in rules.values() if isinstance(rule.value, dict)):
            for name in [*rule.items("or_div"), *([rule.child("or_dim")] if rule.has("or_dim") else [])]:
                if name.value not in rules:
                    yield name.unknown(MAP_DIM, f"the map has no dim {quote(name.value)}", rules)
