"""This module applies a config map to a config.json, which gives the model's layer kinds and dims.

Each error names the config's key, the map's line, and what the map or the circuit would need.
"""

import json
from collections.abc import Iterator, Mapping, Set
from typing import Any, NamedTuple

from circuit_ls.errors import Message
from circuit_ls.formats.circuits.codes import MAP_DIM
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import listed, quote
from circuit_ls.limits import MAX_LAYERS
from circuit_ls.model.checkpoint.json_object import JsonObject, shown, shown_name
from circuit_ls.model.checkpoint.size_keys import stated_size
from circuit_ls.model.config_maps import MODEL_TYPE, ConfigMap
from circuit_ls.project.places import position
from circuit_ls.project.snapshot import Project

# Each of these names a config key that counts extra entries at the end of the list of layers.
_EXTRA_ENTRIES = ("trailing", "draft_tail")
_LAYER_TYPES = "layer_types"  # Hugging Face lists the layers under this key, even if they are all alike.
_MOST_LAYER_NAMES = 8
# Hugging Face reads these as one key, and saves it under the name that its version prefers.
_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")
WINDOW, WINDOW_SWITCH, FIRST_WINDOW_LAYER = "sliding_window", "use_sliding_window", "max_window_layers"
TIED = "tie_word_embeddings"


class Mapped(NamedTuple):
    model_type: str
    model: JsonObject  # This is the object with the model's own keys.
    layer_kinds: tuple[str, ...]
    dims: dict[str, int]
    dim_keys: dict[str, str]  # This gives the config key that each dim is read from.
    layers_key: str  # This key counts the layers, or lists them if there is no count.
    unknown_keys: tuple[str, ...]  # These are dotted paths in backticks.
    # This maps each key that the map reads but the config lacks to the config's name for it.
    renamed_keys: dict[str, str]
    uses_window: bool  # This is false if the config's `sliding_window` is switched off.


def apply_map(project: Project, config_map: ConfigMap, config: JsonObject) -> Mapped:
    at, model_type = config_map.at, config.require(MODEL_TYPE, str)
    reader = _MapReader(project, config_map)
    model, unknown = config, list[tuple[JsonObject, str]]()
    if nest := at.value.get("nest"):
        if nest not in config.values:
            reason = Message("is missing, and ", reader.line(at.child("nest")), " looks for the model in it")
            raise config.refusal(nest, Message(reason, "; move the model's keys there"))
        model = config.child(nest)
        unknown += reader.classify(config, at.entries("root"), {nest})
    layers, dim_rules = at.child("layers"), config_map.rules(model_type, "dims")
    layer_kinds, layers_key = reader.layers(layers, model)
    key_rules = config_map.rules(model_type, "keys")
    dim_keys = {name: key for name, rule in dim_rules.items() if (key := _dim_key(_dim_rule(rule)))}
    renamed = _renamed_keys(model, set(dim_keys.values()), key_rules.keys())
    dim_keys = {name: renamed.get(key, key) for name, key in dim_keys.items()}
    dims = reader.dims(dim_rules, dim_keys, model)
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
    unknown += reader.classify(model, key_rules, consumed)
    names = tuple(holder.name(key) for holder, key in unknown)
    uses_window = _uses_window(model, key_rules)
    mapped = Mapped(model_type, model, layer_kinds, dims, dim_keys, layers_key, names, renamed, uses_window)
    planned = _planned_values(config, mapped, consumed | key_rules.keys())
    for holder, key in unknown:
        reader.require_no_size(holder, key, mapped, planned)
    return mapped


def _renamed_keys(model: JsonObject, read: Set[str], ruled: Set[str]) -> dict[str, str]:
    given = [key for key in _EXPERT_COUNTS if key in model.values and key not in read and key not in ruled]
    return {key: given[0] for key in _EXPERT_COUNTS if given and key in read and key not in model.values}


def _uses_window(model: JsonObject, key_rules: Mapping[str, KeyPath]) -> bool:
    """Returns true if the sliding window is on. A model type whose map has a rule for the switch defaults to off."""
    rule = key_rules.get(WINDOW_SWITCH)
    default = rule is None or (isinstance(rule.value, dict) and rule.value.get("default", False))
    return bool(model.values.get(WINDOW_SWITCH, default))


def _planned_values(config: JsonObject, mapped: Mapped, known: Set[str]) -> dict[str, object]:
    """Returns the values that the plan accounts for, by config key, also under the other names of a key."""
    values = mapped.model.values
    # The last three are read by convention, whether or not the map has a rule for them.
    read = {*known, TIED, FIRST_WINDOW_LAYER, *([] if mapped.uses_window else [WINDOW])}
    planned = {key: mapped.dims[name] for name, key in mapped.dim_keys.items()} | {
        _LAYER_TYPES: list(mapped.layer_kinds),
        TIED: config.values.get(TIED),
        **{key: values[key] for key in read if key in values},
    }
    counts = [planned[key] for key in mapped.dim_keys.values() if key in _EXPERT_COUNTS]
    return dict.fromkeys(_EXPERT_COUNTS, counts[0]) | planned if counts else planned


def _dim_rule(at: KeyPath) -> dict[str, Any]:
    return at.value if isinstance(at.value, dict) else {"key": at.value}


def _dim_key(rule: dict[str, Any]) -> str | None:
    return None if "const" in rule else rule.get("first_index", rule).get("key")


def _json_text(value: object) -> str:
    """Returns a value as JSON for comparison, because Python takes 1, 1.0 and true to be equal."""
    return json.dumps(value, sort_keys=True, default=str)


class _MapReader(NamedTuple):
    project: Project
    config_map: ConfigMap

    def line(self, at: KeyPath) -> Message:
        return position(self.project, at)

    def layers(self, at: KeyPath, model: JsonObject) -> tuple[tuple[str, ...], str]:
        count_key, sources = at.value["count"], at.items("sources")
        present = [source for source in sources if source.value["key"] in model.values]
        if uniform := at.value.get("uniform"):
            if present:
                reason = Message(
                    "lists layer kinds, but ", self.line(at.child("uniform")), f" makes every layer `{uniform}`"
                )
                raise model.refusal(present[0].value["key"], reason)
            types = model.values.get(_LAYER_TYPES)
            is_listed = isinstance(types, list) and 1 <= types.count(uniform) == len(types) <= MAX_LAYERS
            if count_key not in model.values and is_listed:
                return tuple(model.values[_LAYER_TYPES]), _LAYER_TYPES
            if count_key not in model.values:
                reason = Message(
                    "is missing, and ", self.line(at.child("count")), " takes the number of layers from it"
                )
                raise model.refusal(count_key, Message(reason, "; add the key, or name the config's own key there"))
            return (uniform,) * model.integer(count_key, 1, MAX_LAYERS), count_key
        if len(present) != 1:
            keys = " or ".join(model.name(source.value["key"]) for source in sources)
            advice = "remove one" if present else "add the config's own key there"
            message = f"exactly one key must list the layers, {keys}, but {len(present)} do"
            blamed = present[-1].value["key"] if present else count_key
            raise model.refusal_at(
                Message(f"{message} (`sources` at ", self.line(at.key("sources")), f"); {advice}"), blamed
            )
        return self._listed_layers(present[0], count_key, model)

    def _listed_layers(self, source: KeyPath, count_key: str, model: JsonObject) -> tuple[tuple[str, ...], str]:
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
            reason = f"lists {len(kinds)} layers, but {counted} is {count + extra}"
            advice = Message("; if a key counts the extra entries, name it as `trailing` at ", self.line(source))
            raise model.refusal(key, Message(reason, advice if len(kinds) > count and not extra_keys else ""))
        return kinds[:count], count_key

    def _kinds(self, source: KeyPath, model: JsonObject) -> tuple[str, ...]:
        key = source.value["key"]
        entries = model.values[key]
        table = "chars" if isinstance(entries, str) else "values"
        if not isinstance(entries, str | list):
            raise model.mismatch(key, "a list, or a string with a character for each layer")
        if not source.has(table):
            reason = Message(
                f"is {shown(entries)}, and its source at ", self.line(source), f" has no `{table}` to read that with"
            )
            raise model.refusal(key, Message(reason, "; add one"))
        kinds = source.value[table]
        for entry in entries:
            if type(entry) not in (str, int):
                raise model.refusal(key, f"has the layer {shown(entry)}, but each must be a string or a whole number")
        if unmapped := [name for name in dict.fromkeys(map(str, entries)) if name not in kinds]:
            raise model.refusal(key, self._unmapped_layers(source, table, unmapped[:_MOST_LAYER_NAMES]))
        return tuple(kinds[str(entry)] for entry in entries)

    def _unmapped_layers(self, source: KeyPath, table: str, names: list[str]) -> str:
        """Returns the error for unknown layer names, which are more often known layers renamed than new kinds
        of layer.
        """
        own = self.config_map.circuit.keys["layout"]["blocks"]
        lines = ", ".join(f"`{shown(name)} = {shown(name if name in own else '<layer kind>')}`" for name in names)
        known = listed(source.value[table], "and") or "nothing"
        mapped = Message(f"`{table}` at ", self.line(source.key(table)), f" maps only {known}")
        return Message(
            f"has the layer{'s' * (len(names) > 1)} {', '.join(map(shown, names))}, which the map lacks: ",
            mapped,
            f"; add {lines} there. The circuit already has {listed(own, 'and')}, "
            "and needs blocks only for another kind",
        )

    def dims(self, rules: Mapping[str, KeyPath], keys: Mapping[str, str], model: JsonObject) -> dict[str, int]:
        read = {name: self._read_dim(at, keys.get(name), model) for name, at in rules.items()}
        dims = {name: value for name, value in read.items() if value is not None}
        for name, at in rules.items():
            if name not in dims:
                dims[name] = self._fallback_dim(at, dims, model)
        return dims

    def _read_dim(self, at: KeyPath, key: Any, model: JsonObject) -> int | None:
        """Returns None where the dim falls back on other dims."""
        rule, name = _dim_rule(at), quote(at.keys[-1])
        if "const" in rule:
            return int(rule["const"])
        if rule.get("bool_present"):
            return int(key in model.values)
        if key in model.values and "first_index" in rule:
            entries, wanted = [*map(_json_text, model.require(key, list))], _json_text(rule["first_index"]["value"])
            if wanted not in entries and "default" not in rule:
                raise model.refusal(
                    key, Message(f"has no entry {wanted}, whose index ", self.line(at), f" takes for {name}")
                )
            return entries.index(wanted) if wanted in entries else int(rule["default"])
        if key in model.values:
            is_flag = rule.get("bool") and isinstance(model.values[key], bool)
            value = int(model.values[key]) if is_flag else model.integer(key)
            if value not in rule.get("allowed", [value]):
                allowed = Message(self.line(at.key("allowed")), f" allows {listed(rule['allowed']) or 'no value'}")
                raise model.refusal(
                    key, Message(f"is {value}, but ", allowed, f"; add {value} there if the circuit holds for it")
                )
            return value
        if "default" in rule:
            return int(rule["default"])
        if "or_dim" in rule or "or_div" in rule:
            return None
        advice = "add the key, or give that rule the config's own key or a `default`"
        raise model.refusal(key, Message("is missing, and ", self.line(at), f" reads the dim {name} from it; {advice}"))

    def _fallback_dim(self, at: KeyPath, dims: Mapping[str, int], model: JsonObject) -> int:
        operands = [at.child("or_dim")] if at.has("or_dim") else at.items("or_div")
        for operand in operands:
            if operand.value not in dims:
                message = f"{quote(operand.value)} has no value yet: dims fall back in the order of their names"
                raise refusal(operand.finding(MAP_DIM, message))
        dividend, divisor, *_ = [*(dims[operand.value] for operand in operands), 1]
        if not divisor or dividend % divisor:
            quotient = f"{' / '.join(operand.value for operand in operands)} = {dividend} / {divisor}"
            reason = Message(
                f"is missing, and {quotient}, which ", self.line(at), " takes for it, is not a whole number"
            )
            raise model.refusal(at.value.get("key", at.keys[-1]), Message(reason, "; add the key"))
        return dividend // divisor

    def classify(
        self, holder: JsonObject, rules: Mapping[str, KeyPath], consumed: Set[str] = frozenset()
    ) -> Iterator[tuple[JsonObject, str]]:
        """Yields the keys that have no rule, each with its object, and raises for one that its rule refuses."""
        yield from ((holder, key) for key in sorted(holder.values) if key not in rules and key not in consumed)
        for key, at in rules.items():
            rule, is_present = at.value, key in holder.values and key not in consumed
            if isinstance(rule, dict) and rule.get("required") and key not in holder.values:
                raise holder.refusal(
                    key, Message("is missing, and ", self.line(at), " has it as `required`; add the key")
                )
            if isinstance(rule, str) or "ignore" in rule:
                continue
            if "refuse" in rule:
                if is_present:
                    reason = Message(
                        f"is {shown(holder.values[key])}, which ", self.line(at), f" refuses: {rule['refuse']}"
                    )
                    raise holder.refusal(key, Message(reason, self._advice))
            elif "object" in rule:
                if is_present:
                    yield from self.classify(holder.child(key), at.entries("object"))
            elif "require" in rule and (is_present or "default" in rule):
                self._require(holder, key, is_present, at)

    def require_no_size(self, holder: JsonObject, key: str, mapped: Mapped, planned: Mapping[str, object]) -> None:
        """Raises for an unknown key that may state a size, since the plan's sizes could be far off without it."""
        if not (found := stated_size((*holder.path, key), holder.values[key], planned)):
            return
        path, value = found
        subject = "it" if len(path) == len(holder.path) + 1 else shown_name(".".join(path))
        absent = [each for each in dict.fromkeys(mapped.dim_keys.values()) if each not in mapped.model.values]
        keys = f" (the config lacks {listed(absent, 'and')})" if absent else ""
        raise holder.refusal(
            key,
            f"may change the model's sizes ({subject} is {shown(value)}), and {self.config_map.at.path} has no rule "
            f"for it; replace it by keys that the map reads{keys}, or give it a rule there: "
            f'`{shown(key)} = "ignore"` if it changes no size',
        )

    def _require(self, holder: JsonObject, key: str, is_present: bool, at: KeyPath) -> None:
        rule = at.value
        value = holder.values[key] if is_present else rule["default"]
        renamed = rule.get("values", {}).get(value, value) if isinstance(value, str) else value
        allowed = rule["require"] if isinstance(rule["require"], list) else [rule["require"]]
        if _json_text(renamed) not in map(_json_text, allowed):
            found = shown(value) + (f", read as {shown(renamed)}" if renamed != value else "")
            wanted = " or ".join(map(shown, allowed)) or "its absence"
            why = f": {rule['why']}" if "why" in rule else ""
            reason = Message(
                f"is {found if is_present else f'absent, so {found}'}, but ", self.line(at), f" requires {wanted}{why}"
            )
            raise holder.refusal(key, Message(reason, self._advice))

    @property
    def _advice(self) -> str:
        circuit = self.config_map.circuit.at.path
        return f"; change the rule if the circuit holds for this value too, or else add that to {circuit} first"
