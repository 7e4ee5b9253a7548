"""This module describes the recipes of INSTANCES.toml, with the checks that need only one recipe."""

import re
from collections.abc import Sequence

from circuit_ls.formats import ladders
from circuit_ls.formats.circuits.codes import RECIPE_VALUE, SETTING_VALUE
from circuit_ls.formats.circuits.names import (
    CIRCUIT_NAME,
    DIM_NAME,
    INSTANCES_PATH,
    PLAN_NAME,
    RECIPE,
    SCHEMA,
    TABLE_NAME,
)
from circuit_ls.formats.circuits.parallel import PARALLEL
from circuit_ls.formats.circuits.precision_files import OVERRIDE_KEYS
from circuit_ls.formats.row_table import RowTableError, parse_row_table
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.findings import replacements_for
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import BOOL, STR, STRINGS, UINT, Either, ListOf, MapOf, Text, UInt, Word
from circuit_ls.formats.schema.wording import did_you_mean, listed
from circuit_ls.formats.spellings import KV_FORMS, KV_SPELLINGS
from circuit_ls.formats.terms import MODE
from circuit_ls.limits import MAX_LAYERS, MAX_ROWS

LAYER_LETTERS = {
    "G": "linear_attention",
    "A": "full_attention",
    "M": "mamba",
    "E": "moe",
    "S": "deepseek_sparse_attention",
    "W": "sliding_attention",
    "C": "compressed_sparse_attention",
    "H": "heavily_compressed_attention",
}

_LETTERS = ", ".join(f"`{letter}` {kind}" for letter, kind in LAYER_LETTERS.items())
_TIERS = {"declared": "As the checkpoint declares, within `caps`.", "nvfp4": "NVFP4 weights with BF16 activations."}
_CAPS = {
    "w8a8_decode": "FP8 activations outside the experts.",
    "w8a8_moe_decode": "FP8 activations in the experts.",
    "w8a8_block_scaled_decode": "Changes no format.",
    "fp8_lm_head_batched": "Changes no format.",
}
_NOT_BLANK = Text(blank=RECIPE_VALUE)
_TARGET = Word(
    RECIPE_VALUE, {}, lambda text: text.count("/") == 2 and all(text.split("/")), "`<class>/<model>/<quant>`"
)
_ROWS = ListOf(UInt(RECIPE_VALUE, lambda rows: 1 <= rows <= MAX_ROWS, f"from 1 to {MAX_ROWS}"), empty=RECIPE_VALUE)
_OVERRIDE = TableShape("an `engine` entry", [*OVERRIDE_KEYS, Key("why", _NOT_BLANK, "Why the engine departs here.")])
_SERVING = TableShape(
    "a recipe's precision",
    [
        Key("checkpoint_plan", PLAN_NAME, "The file in `checkpoints/` that holds the checkpoint's quantization block."),
        Key("tier", Word(RECIPE_VALUE, _TIERS), "How the modules that the checkpoint quantizes are served."),
        Key("caps", ListOf(Word(RECIPE_VALUE, _CAPS)), "What the engine's kernels can do with FP8 weights."),
        Key(
            "engine", ListOf(_OVERRIDE), "Formats that override the checkpoint's. The first match decides.", example=[]
        ),
    ],
)
SETTING_TYPES = {
    "kv_cache_dtype": Word(SETTING_VALUE, dict.fromkeys(KV_SPELLINGS, ""), forms=KV_FORMS),
    "all_reduce_oneshot_max_kb": Word(
        SETTING_VALUE,
        {},
        lambda text: re.fullmatch(r"\+?[0-9]{1,20}", text) and int(text) < 2**54,
        "KiB in digits, such as `512`",
    ),
}
_POLICY = TableShape(
    "a recipe's policy",
    [
        Key(
            "settings",
            MapOf(lambda name: SETTING_TYPES.get(name, STR), Text(names="setting", defines=True)),
            "The value of each setting that a rule's `when` may test. Nothing has a default.",
            example={"kv_cache_dtype": "bf16", "activation_quantization": "adaptive"},
        ),
        Key(
            "opt_in_levers", ListOf(Text(names="lever", defines=True)), "The levers whose `differs` rules may be used."
        ),
    ],
)
_INSTANCE = TableShape(
    "a recipe",
    [
        Key("recipe", Text(RECIPE_VALUE, RECIPE, defines=True), "Its id, unique in the file. `--checkpoint` takes it."),
        Key("checkpoint", STR, "The id of the checkpoint that it serves, such as `org/name`."),
        Key("arch", CIRCUIT_NAME, "Its circuit: the name of a file beside this one."),
        Key(
            "target", _TARGET, "Whose kernel sources serve it: `<class>/<model>/<quant>`.", example="class/model/quant"
        ),
        Key("layer_kinds", STR, f"One letter for each layer; spaces are ignored. {_LETTERS}.", example="AAAA"),
        Key("dims", MapOf(UINT, DIM_NAME), "A value for each dim of its circuit. Plans do not read config.json."),
        Key(
            "precision",
            Either(TABLE_NAME, _SERVING),
            "Its formats: a table in `precision/`, or how the checkpoint's own formats are served.",
        ),
        Key("policy", _POLICY, "The settings and levers that it is served with."),
        Key("golden", BOOL, "Whether the engine keeps its plans as files, which `plan --golden` writes."),
        optional("variant", _NOT_BLANK, "Tells apart the plan files of golden recipes that share a circuit."),
        Key("plans", MapOf(_ROWS, MODE), "The row counts to plan in each mode.", example={"decode": [1]}),
        optional("verify_batch", STRINGS, "The batched verifies to plan, each a row table such as `4x3 2x2`."),
        optional("parallel", PARALLEL, "How it is spread over several devices. Without it, there is one."),
    ],
)
RECIPES = Format(
    INSTANCES_PATH,
    TableShape(
        "INSTANCES.toml", [SCHEMA, Key("instance", ListOf(_INSTANCE), "A recipe: one way to serve a checkpoint.")]
    ),
    {"instance": dict},
)


def layer_letters(text: str) -> str:
    return "".join(text.split())


def layer_text(kinds: Sequence[str]) -> str:
    """Returns layer kinds as a recipe's `layer_kinds` writes them, in groups of four letters."""
    letter_of = {kind: letter for letter, kind in LAYER_LETTERS.items()}
    return " ".join(re.findall(".{1,4}", "".join(letter_of[kind] for kind in kinds)))


@_INSTANCE.also
def _layers_are_letters(instance: View) -> None:
    if (written := instance.get("layer_kinds")) is None:
        return
    letters = layer_letters(written)
    if strangers := sorted(set(letters) - set(LAYER_LETTERS)):
        message = f"no layer kind has the letter {listed(strangers)}; use {_LETTERS}"
        instance.on_value(RECIPE_VALUE, "layer_kinds", message)
    elif not 1 <= len(letters) <= MAX_LAYERS:
        message = f"`layer_kinds` gives {len(letters)} layers, but a model has from 1 to {MAX_LAYERS}"
        instance.on_value(RECIPE_VALUE, "layer_kinds", message)


@_INSTANCE.also
def _row_tables_parse(instance: View) -> None:
    for table in instance.items("verify_batch"):
        try:
            parse_row_table(table.value)
        except RowTableError as error:
            instance.checker.report(RECIPE_VALUE, table, str(error))


@_POLICY.also
def _ladder_parses(policy: View) -> None:
    if (settings := policy.child("settings")) and (ladder := settings.get(ladders.SETTING)) is not None:
        try:
            ladders.words_at(ladder, 1)
        except ladders.LadderError as error:
            meant = ladders.setting_meant(ladder)
            settings.on_value(RECIPE_VALUE, ladders.SETTING, f"{error}{did_you_mean(meant)}", *replacements_for(meant))
