"""Applies a config map to a config.json, giving layer kinds and dims.

A refusal names the config's key, the map's line, and what the map or the circuit would need.
"""

import json
from collections.abc import Iterator, Mapping, Set
from typing import Any, NamedTuple

from circuit_ls.formats.circuits.codes import MAP_DIM
from circuit_ls.formats.circuits.located import Located, refusal
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.limits import MAX_LAYERS
from circuit_ls.model.checkpoint.json_object import JsonObject, shown
from circuit_ls.model.config_maps import MODEL_TYPE, ConfigMap
from circuit_ls.project.places import position
from circuit_ls.project.snapshot import Project

# Each names a config key that counts entries at the end of a list of layers, which are no layers of the model.
_EXTRA_ENTRIES = ("trailing", "draft_tail")
_LAYER_TYPES = "layer_types"  # where Hugging Face lists the layers, even if they are all alike


class Mapped(NamedTuple):
    model_type: str
    model: JsonObject  # the object with the model's own keys
    layer_kinds: tuple[str, ...]
    dims: dict[str, int]
    dim_keys: dict[str, str]  # the config key that each dim is read from
    layers_key: str  # the key that counts the layers, or the list that stands in for it
    unknown_keys: tuple[str, ...]  # dotted paths, quoted


def apply_map(project: Project, config_map: ConfigMap, config: JsonObject) -> Mapped:
    at, model_type = config_map.at, config.require(MODEL_TYPE, str)
    reader = _Reader(project, config_map)
    model, unknown = config, list[str]()
    if nest := at.value.get("nest"):
        if nest not in config.values:
            raise config.refusal(nest, f"is missing, and {reader.line(at.child('nest'))} looks for the model in it")
        model = config.child(nest)
        unknown += reader.classify(config, at.entries("root"), {nest})
    layers, dim_rules = at.child("layers"), config_map.rules(model_type, "dims")
    layer_kinds, layers_key = reader.layers(layers, model)
    dims = reader.dims(dim_rules, model)
    dim_keys = {name: key for name, rule in dim_rules.items() if (key := _dim_key(_dim_rule(rule)))}
    consumed = {
        layers.value["count"],
        *(
            source[key]
            for source in layers.value.get("sources", ())
            for key in ("key", *_EXTRA_ENTRIES)
            if key in source
        ),
        *(key for name, key in dim_keys.items() if not _dim_rule(dim_rules[name]).get("bool_present")),
    }
    unknown += reader.classify(model, config_map.rules(model_type, "keys"), consumed)
    return Mapped(model_type, model, layer_kinds, dims, dim_keys, layers_key, tuple(unknown))


def _dim_rule(at: Located) -> dict[str, Any]:
    return at.value if isinstance(at.value, dict) else {"key": at.value}


def _dim_key(rule: dict[str, Any]) -> str | None:
    return None if "const" in rule else rule.get("first_index", rule).get("key")


def _json_text(value: object) -> str:
    """Values are compared as this, in which 1, 1.0 and true differ."""
    return json.dumps(value, sort_keys=True, default=str)


class _Reader(NamedTuple):
    project: Project
    config_map: ConfigMap

    def line(self, at: Located) -> str:
        return position(self.project, at)

    def layers(self, at: Located, model: JsonObject) -> tuple[tuple[str, ...], str]:
        count_key, sources = at.value["count"], at.items("sources")
        present = [source for source in sources if source.value["key"] in model.values]
        if uniform := at.value.get("uniform"):
            if present:
                problem = f"lists layer kinds, but {self.line(at.child('uniform'))} makes every layer `{uniform}`"
                raise model.refusal(present[0].value["key"], problem)
            types = model.values.get(_LAYER_TYPES)
            is_listed = isinstance(types, list) and 1 <= types.count(uniform) == len(types) <= MAX_LAYERS
            if count_key not in model.values and is_listed:
                return tuple(model.values[_LAYER_TYPES]), _LAYER_TYPES
            if count_key not in model.values:
                problem = f"is missing, and {self.line(at.child('count'))} takes the number of layers from it"
                raise model.refusal(count_key, f"{problem}; add the key, or name the config's own key there")
            return (uniform,) * model.integer(count_key, 1, MAX_LAYERS), count_key
        if len(present) != 1:
            keys = " or ".join(model.name(source.value["key"]) for source in sources)
            advice = "remove one" if present else "add the config's own key there"
            message = f"exactly one key must list the layers, {keys}, but {len(present)} do"
            blamed = present[-1].value["key"] if present else count_key
            raise model.refusal_at(f"{message} (`sources` at {self.line(at.key('sources'))}); {advice}", blamed)
        return self._listed_layers(present[0], count_key, model)

    def _listed_layers(self, source: Located, count_key: str, model: JsonObject) -> tuple[tuple[str, ...], str]:
        key = source.value["key"]
        kinds = self._kinds(source, model)
        extra_keys = [source.value[each] for each in _EXTRA_ENTRIES if source.value.get(each) in model.values]
        extra = sum(map(model.integer, dict.fromkeys(extra_keys)))
        if count_key not in model.values:
            if not 1 <= len(kinds) - extra <= MAX_LAYERS:
                raise model.refusal(key, f"gives {len(kinds) - extra} layers, but a model has from 1 to {MAX_LAYERS}")
            return kinds[: len(kinds) - extra], key
        count = model.integer(count_key, 1, MAX_LAYERS)
        # Not every config that has draft layers lists them.
        if len(kinds) not in (count + extra, count if source.has("draft_tail") else None):
            counted = " plus ".join(map(model.name, (count_key, *extra_keys)))
            problem = f"lists {len(kinds)} layers, but {counted} is {count + extra}"
            advice = f"; if a key counts the extra entries, name it as `trailing` at {self.line(source)}"
            raise model.refusal(key, problem + (advice if len(kinds) > count and not extra_keys else ""))
        return kinds[:count], count_key

    def _kinds(self, source: Located, model: JsonObject) -> tuple[str, ...]:
        key = source.value["key"]
        entries = model.values[key]
        table = "chars" if isinstance(entries, str) else "values"
        if not isinstance(entries, str | list):
            raise model.mismatch(key, "a list, or a string with a character for each layer")
        if not source.has(table):
            problem = f"is {shown(entries)}, and its source at {self.line(source)} has no `{table}` to read that with"
            raise model.refusal(key, f"{problem}; add one")
        kinds = source.value[table]
        for entry in entries:
            if type(entry) not in (str, int):
                raise model.refusal(key, f"has the layer {shown(entry)}, but each must be a string or a whole number")
            if str(entry) not in kinds:
                raise model.refusal(
                    key,
                    f"has the layer {shown(entry)}, which the circuit lacks: `{table}` at "
                    f"{self.line(source.key(table))} maps only {listed(kinds, 'and') or 'nothing'}; "
                    f'add `{shown(str(entry))} = "<layer kind>"` there, and blocks for that kind to '
                    f"{self.config_map.circuit.at.path}",
                )
        return tuple(kinds[str(entry)] for entry in entries)

    def dims(self, rules: Mapping[str, Located], model: JsonObject) -> dict[str, int]:
        dims = {name: value for name, at in rules.items() if (value := self._read_dim(at, model)) is not None}
        for name, at in rules.items():
            if name not in dims:
                dims[name] = self._fallback_dim(at, dims, model)
        return dims

    def _read_dim(self, at: Located, model: JsonObject) -> int | None:
        """None where the dim falls back on other dims."""
        rule, name = _dim_rule(at), quote(at.keys[-1])
        key: Any = _dim_key(rule)
        if "const" in rule:
            return int(rule["const"])
        if rule.get("bool_present"):
            return int(key in model.values)
        if key in model.values and "first_index" in rule:
            entries, wanted = [*map(_json_text, model.require(key, list))], _json_text(rule["first_index"]["value"])
            if wanted not in entries and "default" not in rule:
                raise model.refusal(key, f"has no entry {wanted}, whose index {self.line(at)} takes for {name}")
            return entries.index(wanted) if wanted in entries else int(rule["default"])
        if key in model.values:
            is_flag = rule.get("bool") and isinstance(model.values[key], bool)
            value = int(model.values[key]) if is_flag else model.integer(key)
            if value not in rule.get("allowed", [value]):
                allowed = f"{self.line(at.key('allowed'))} allows {listed(rule['allowed']) or 'no value'}"
                raise model.refusal(key, f"is {value}, but {allowed}; add {value} there if the circuit holds for it")
            return value
        if "default" in rule:
            return int(rule["default"])
        if "or_dim" in rule or "or_div" in rule:
            return None
        advice = "add the key, or give that rule the config's own key or a `default`"
        raise model.refusal(key, f"is missing, and {self.line(at)} reads the dim {name} from it; {advice}")

    def _fallback_dim(self, at: Located, dims: Mapping[str, int], model: JsonObject) -> int:
        operands = [at.child("or_dim")] if at.has("or_dim") else at.items("or_div")
        for operand in operands:
            if operand.value not in dims:
                message = f"{quote(operand.value)} has no value yet: dims fall back in the order of their names"
                raise refusal(operand.problem(MAP_DIM, message))
        dividend, divisor, *_ = [*(dims[operand.value] for operand in operands), 1]
        if not divisor or dividend % divisor:
            quotient = f"{' / '.join(operand.value for operand in operands)} = {dividend} / {divisor}"
            problem = f"is missing, and {quotient}, which {self.line(at)} takes for it, is not a whole number"
            raise model.refusal(at.value.get("key", at.keys[-1]), f"{problem}; add the key")
        return dividend // divisor

    def classify(
        self, holder: JsonObject, rules: Mapping[str, Located], consumed: Set[str] = frozenset()
    ) -> Iterator[str]:
        """Yields the keys that have no rule, and raises for one that its rule refuses."""
        yield from (holder.name(key) for key in sorted(holder.values) if key not in rules and key not in consumed)
        for key, at in rules.items():
            rule, is_present = at.value, key in holder.values and key not in consumed
            if isinstance(rule, dict) and rule.get("required") and key not in holder.values:
                raise holder.refusal(key, f"is missing, and {self.line(at)} has it as `required`; add the key")
            if isinstance(rule, str) or "ignore" in rule:
                continue
            if "refuse" in rule:
                if is_present:
                    problem = f"is {shown(holder.values[key])}, which {self.line(at)} refuses: {rule['refuse']}"
                    raise holder.refusal(key, problem + self._advice)
            elif "object" in rule:
                if is_present:
                    yield from self.classify(holder.child(key), at.entries("object"))
            elif "require" in rule and (is_present or "default" in rule):
                self._require(holder, key, is_present, at)

    def _require(self, holder: JsonObject, key: str, is_present: bool, at: Located) -> None:
        rule = at.value
        value = holder.values[key] if is_present else rule["default"]
        renamed = rule.get("values", {}).get(value, value) if isinstance(value, str) else value
        allowed = rule["require"] if isinstance(rule["require"], list) else [rule["require"]]
        if _json_text(renamed) not in map(_json_text, allowed):
            found = shown(value) + (f", read as {shown(renamed)}" if renamed != value else "")
            wanted = " or ".join(map(shown, allowed)) or "its absence"
            why = f": {rule['why']}" if "why" in rule else ""
            problem = f"is {found if is_present else f'absent, so {found}'}, but {self.line(at)} requires {wanted}{why}"
            raise holder.refusal(key, problem + self._advice)

    @property
    def _advice(self) -> str:
        return f"; add that to {self.config_map.circuit.at.path}, then change the rule"
