"""This module describes a config map, `<arch>.config.toml`: its keys, and the checks that need only one of its
tables.
"""

from circuit_ls.formats.circuits.codes import MAP_DIM, MAP_LAYERS, MAP_RULE
from circuit_ls.formats.circuits.names import CIRCUIT_NAME, DIM_NAME, MAP_FILES, SCHEMA
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import (
    ANYTHING,
    BOOL,
    STR,
    STRING_MAP,
    STRINGS,
    UINT,
    Either,
    ListOf,
    MapOf,
    Text,
    Word,
)
from circuit_ls.formats.terms import LAYER_KIND

_KEY_RULE: Either = Either(
    Word(MAP_RULE, {"ignore": "The key changes nothing.", "param": "The engine records the key; no plan reads it."}),
    TableShape(
        "a key's rule",
        [
            optional("required", BOOL, "A config without the key is refused, whatever `default` says."),
            optional("ignore", STR, "Why the key changes nothing."),
            optional("refuse", STR, "Why a config with the key cannot be planned."),
            optional("object", MapOf(lambda _: _KEY_RULE), "Rules for the keys inside it."),
            optional("param", Either(BOOL, STR), "Whether, or under which name, the engine records the value."),
            optional("default", ANYTHING, "The value of an absent key."),
            optional("values", STRING_MAP, "Strings to rename before `require` is tested."),
            optional("require", ANYTHING, "The value that it must have if it has one, or a list of such values."),
            optional("why", STR, "The reason that a refusal by `require` gives."),
        ],
    ),
)
_KEY_RULES = MapOf(_KEY_RULE)
_FIRST_INDEX = TableShape(
    "`first_index`",
    [
        Key("key", STR, "The config key that holds the list."),
        Key("value", ANYTHING, "The entry to look for."),
        optional("run_to", ANYTHING, "How far such entries must run on. Only the engine tests it."),
    ],
)
_DIM_RULE = TableShape(
    "a dim's rule",
    [
        optional("const", UINT, "A fixed value."),
        optional("key", STR, "The config key that holds it."),
        optional("bool_present", BOOL, "It is 1 if the key is there, else 0. The key still needs a rule of its own."),
        optional("bool", BOOL, "The key may be true or false, which give 1 and 0."),
        optional("allowed", ListOf(UINT), "The values that the key may have."),
        optional("default", UINT, "Its value without the key."),
        optional("or_dim", DIM_NAME, "The dim that it equals without the key."),
        optional("or_div", ListOf(DIM_NAME), "The two dims whose quotient it is without the key."),
        optional("first_index", _FIRST_INDEX, "It is the index of an entry in one of the config's lists."),
    ],
)
_DIMS = MapOf(Either(STR, _DIM_RULE), DIM_NAME)
_LAYER_SOURCE = TableShape(
    "a layer source",
    [
        Key("key", STR, "The config key that lists the layers, as a list or as a string of characters."),
        optional("values", MapOf(LAYER_KIND), "List entries to layer kinds. A number is looked up by its digits."),
        optional("chars", MapOf(LAYER_KIND), "Characters of a pattern to layer kinds."),
        optional("trailing", STR, "The config key that counts extra entries at the list's end, which are dropped."),
        optional("draft_tail", STR, "The config key that counts the draft layers at the list's end."),
    ],
)
_LAYERS = TableShape(
    "`layers`",
    [
        Key("count", STR, "The config key with the number of layers.", example="num_hidden_layers"),
        optional("uniform", LAYER_KIND, "The kind of every layer.", example="full_attention"),
        optional("sources", ListOf(_LAYER_SOURCE), "Keys that may list the layers' kinds. A config has just one."),
    ],
)
_VARIANT = TableShape(
    "a variant",
    [
        optional("dims", _DIMS, "Dim rules to add or replace."),
        optional("keys", _KEY_RULES, "Key rules to add or replace."),
    ],
)
_SETTING = TableShape(
    "a default setting",
    [Key("value", STR, "The engine's default."), Key("why", STR, "Where the engine sets it. Reports print this.")],
)
_MAP = TableShape(
    "a config map",
    [
        SCHEMA,
        Key("arch", CIRCUIT_NAME, "The circuit that it gives layers and dims to."),
        Key("model_types", ListOf(STR, empty=MAP_RULE), "The values of a config's `model_type` that it serves."),
        optional("engine_model_types", STRINGS, "Other names that the serving engine uses. No plan reads them."),
        optional("nest", STR, "The object that holds the model's keys, such as `text_config`."),
        optional("root", _KEY_RULES, "Rules for the keys beside `nest`."),
        Key("layers", _LAYERS, "Where the number and the kinds of the layers come from."),
        Key("dims", _DIMS, "A rule for each dim of the circuit. A string is the config key that holds it."),
        optional("keys", _KEY_RULES, "A rule for every other config key. The engine refuses a key without one."),
        optional("variant", MapOf(_VARIANT), "By model type, rules that replace or add to the others."),
        optional(
            "policy",
            MapOf(_SETTING, Text(names="setting", defines=True)),
            "Settings that only this architecture reads, for checkpoints that are planned without a recipe.",
        ),
    ],
)
CONFIG_MAP = Format(MAP_FILES, _MAP, {"policy": dict})


@_DIM_RULE.also
def _can_give_a_value(rule: View) -> None:
    if all(map(rule.lacks, ("const", "key", "default", "or_dim", "or_div", "first_index"))):
        rule.on_header(MAP_DIM, "a dim's rule needs `key`, `const`, `default`, `or_dim`, `or_div` or `first_index`")
    elif rule.get("bool_present") and rule.lacks("key") and rule.lacks("const"):
        rule.on_value(MAP_DIM, "bool_present", "`bool_present` needs the `key` to look for")
    if (operands := rule.get("or_div")) is not None and len(operands) != 2:
        rule.on_value(MAP_DIM, "or_div", "`or_div` takes two dims: the dividend and the divisor")


@_LAYERS.also
def _kinds_have_an_origin(layers: View) -> None:
    if layers.lacks("uniform") and layers.get("sources", []) == []:
        layers.on_header(MAP_LAYERS, "`layers` needs `uniform` or `sources`, to say each layer's kind")
