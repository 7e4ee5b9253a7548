"""This module warns about recipes that the engine accepts, but that are probably not what their author meant.

Each check takes a recipe's index, and raises its findings.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.recipes import SETTING_TYPES, layer_text
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, Finding, Place, Rewrite, SetValue, replacements_for
from circuit_ls.formats.schema.key_paths import KeyPath, refusal
from circuit_ls.formats.schema.wording import candidates, did_you_mean, quote
from circuit_ls.formats.vocabulary import DERIVED_SETTINGS
from circuit_ls.model.catalog import recipe_entries
from circuit_ls.model.checkpoint.ignore_lists import IdleEntry, idle_entries
from circuit_ls.model.checkpoint.json_object import parse_object
from circuit_ls.model.checkpoint.locate import from_project
from circuit_ls.model.checkpoint.mapping import Mapped, apply_map
from circuit_ls.model.config_maps import ConfigMap, map_for
from circuit_ls.model.modules import Modules
from circuit_ls.model.precision import Served
from circuit_ls.model.recipe_precision import PLAN_JSON
from circuit_ls.model.recipes import resolved_recipe, valid_recipe
from circuit_ls.project.checks.settings import setting_meant, value_meant
from circuit_ls.project.contents import contents, valid_contents
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

_warning = partial(Code, file="circuits/INSTANCES.toml", severity="warning")

SETTING_NEAR_MISS = _warning(
    "setting-near-miss",
    "No rule, config map or other recipe has this setting, or this value of it, and one that is spelt almost alike is "
    "in use. Rules that test the setting would silently not apply.",
    'decode_split_silu = "of"',
    'decode_split_silu = "off"',
)
CONFIG_MISMATCH = _warning(
    "recipe-config-mismatch",
    "A recipe restates its checkpoint's layers and dims, and the config.json in this checkout gives others. "
    "A recipe may turn off a draft section that the checkpoint has.",
    "inter = 14436",
    "inter = 14336",
)
COLLECTIVE_MISSING = _warning(
    "collective-missing",
    "A recipe has `parallel`, and the HARDWARE.toml of its target's class has no `[collective]` to price an exchange "
    "between ranks with. The engine's tests need one.",
    'target = "b300/',
    'target = "hopper/',
)
IDLE_IGNORE = _warning(
    "ignore-matches-nothing",
    "An entry in the ignore list of a checkpoint plan matches no module of the circuit, so the module that it was "
    "meant for is quantized. Entries for parts that circuits leave out, such as a vision tower, are not reported.",
    '"ignore": ["lm_haed"]',
    '"ignore": ["lm_head"]',
    file="circuits/checkpoints/example--dense-8b.toml",
)
IDLE_MATCH = _warning(
    "match-near-miss",
    "A `match` of a precision table or of a recipe's `engine` list fits no module of the circuit, and would with one "
    "word spelt otherwise. The module that it was meant for gets other formats.",
    'match = "drfat.*"',
    'match = "draft.*"',
    file="circuits/precision/dense-8b-speculative.toml",
)

_Settings = Mapping[str, tuple[str, ...]]


def _settings_are_in_use(project: Project, index: int) -> None:
    settings, in_use = valid_recipe(project, index).child("policy").child("settings"), _settings_in_use(project)
    stated, findings = _stated_by_recipes(project), []
    for name, value in settings.value.items():
        # A setting that another recipe also has is taken to be intended.
        if name not in in_use and sum(times for (other, _), times in stated.items() if other == name) == 1:
            if meant := setting_meant(name, [other for other in in_use if not settings.has(other)]):
                message = f"nothing else has the setting {quote(name)}{did_you_mean(meant)}"
                findings.append(settings.key(name).finding(SETTING_NEAR_MISS, message, *replacements_for(meant)))
        elif name not in SETTING_TYPES and (stated[name, value] == 1 or name in DERIVED_SETTINGS):
            repeated = [each for (other, each), times in stated.items() if other == name and times > 1]
            known = in_use.get(name, ()) if name in DERIVED_SETTINGS else (*in_use.get(name, ()), *repeated)
            if meant := value_meant(value, _with_opposites(known)):
                message = f"no rule or default has {quote(name)} as {quote(value)}{did_you_mean(meant)}"
                findings.append(settings.child(name).finding(SETTING_NEAR_MISS, message, *replacements_for(meant)))
    if findings:
        raise refusal(*findings)


def _with_opposites(values: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys((*values, *(("on", "off") if {"on", "off"} & set(values) else ()))))


@memoized
def _stated_by_recipes(project: Project) -> Counter[tuple[str, str]]:
    file = valid_contents(project, INSTANCES_PATH)
    valid = (at for at in recipe_entries(project) if not file.is_broken(*at.keys))
    return Counter(pair for at in valid for pair in at.value["policy"]["settings"].items())


@memoized
def _settings_in_use(project: Project) -> _Settings:
    """Returns the settings that rules and routes test, that config maps default, and that any checkpoint gets."""
    pairs = [(name, value) for name, values in DERIVED_SETTINGS.items() for value in values]
    for document in project.documents(project.paths_of(FUSIONS)):
        pairs += document.gather(_conditions, None)
    for path in project.paths_of(CONFIG_MAP):
        if not project.unreadable(path) and (file := contents(project, path)) and not file.is_broken():
            pairs += [(name, at.value["value"]) for name, at in file.at.entries("policy").items()]
    values: dict[str, list[str]] = {}
    for name, value in sorted(set(pairs)):
        values.setdefault(name, []).append(value)
    return {name: tuple(each) for name, each in values.items()}


def _conditions(entry: CheckedEntry, _: None) -> Iterator[tuple[str, str]]:
    for item in entry.items:
        when = item.view.get("when")
        yield from when.items() if isinstance(when, dict) else ()


def _agrees_with_its_config(project: Project, index: int) -> None:
    recipe = resolved_recipe(project, index)
    checkpoint = from_project(project, recipe.at.value["checkpoint"])
    if checkpoint is None:
        return
    config_map = map_for(project, checkpoint.config)
    if config_map.circuit.at.path == recipe.blueprint.circuit.at.path:
        mapped = apply_map(project, config_map, checkpoint.config)
        differences = _layer_differences(recipe.at, recipe.blueprint.layer_kinds, mapped)
        if findings := [*differences, *_dim_differences(recipe.at.child("dims"), config_map, mapped)]:
            raise refusal(*findings)


def _layer_differences(recipe: KeyPath, kinds: tuple[str, ...], mapped: Mapped) -> Iterator[Finding[KeyPath]]:
    theirs, source = mapped.layer_kinds, mapped.model.source
    if len(kinds) != len(theirs):
        message = f"the recipe has {len(kinds)} layers, but {source} has {len(theirs)}"
    elif kinds != theirs:
        layer = next(layer for layer in range(len(kinds)) if kinds[layer] != theirs[layer])
        message = f"layer {layer} is `{kinds[layer]}` here, but `{theirs[layer]}` in {source}"
    else:
        return
    remedy = SetValue(layer_text(theirs), title="Take the layers of config.json")
    yield recipe.child("layer_kinds").finding(CONFIG_MISMATCH, message, remedy)


def _dim_differences(dims: KeyPath, config_map: ConfigMap, mapped: Mapped) -> Iterator[Finding[KeyPath]]:
    """Compares only the dims that the map reads from the config."""
    draft_switch = config_map.circuit.keys.get("draft_when")
    for name, key in mapped.dim_keys.items():
        ours, theirs = dims.value.get(name), mapped.dims[name]
        if ours not in (None, theirs) and (name, ours) != (draft_switch, 0):
            message = f"{quote(name)} is {ours} here, but {theirs} by {mapped.model.name(key)} in {mapped.model.source}"
            remedy = SetValue(theirs, title=f"Take {theirs} from config.json")
            yield dims.child(name).finding(CONFIG_MISMATCH, message, remedy)


def _collective_is_priced(project: Project, index: int) -> None:
    recipe = valid_recipe(project, index)
    if recipe.has("parallel") and _lacks_collective(
        project, path := hardware_path(recipe.value["target"].split("/")[0])
    ):
        message = f"{path} has no `[collective]`, so an exchange between the ranks has no price"
        raise refusal(recipe.child("parallel").finding(COLLECTIVE_MISSING, message))


@memoized
def _lacks_collective(project: Project, path: str) -> bool:
    document = project.document(path)
    return document is not None and document.lacks("collective")


def _ignore_list_matches(project: Project, index: int) -> None:
    recipe = resolved_recipe(project, index)
    if isinstance(recipe.precision.source, Served):
        at = valid_contents(project, recipe.precision.path).at.child(PLAN_JSON)
        if entries := list(idle_entries(parse_object(at.path, at.value), Modules(recipe.blueprint))):
            raise refusal(*(_entry_finding(at, entry) for entry in entries))


def _entry_finding(block: KeyPath, entry: IdleEntry) -> Finding[KeyPath]:
    """Returns the finding for an ignore entry. The places of its remedies count within the block's JSON."""
    found = re.search(rf"(,\s*)?({re.escape(json.dumps(entry.text))})(?(1)|\s*,?\s*)", block.value)
    if found is None:
        return block.finding(IDLE_IGNORE, entry.message)
    place = Place(block.path, *found.span(2))
    remedies = [Rewrite(f"Change to {quote(each)}", place, json.dumps(each)) for each in candidates(entry.meant)]
    remedies = remedies or [Rewrite("Remove the entry", Place(block.path, *found.span()), "")]
    return block.substring(*found.span(2)).finding(IDLE_IGNORE, entry.message, *remedies)


def _precision_entries_match(project: Project, index: int) -> None:
    recipe, findings = resolved_recipe(project, index), []
    modules, globs = Modules(recipe.blueprint), [entry.child("match") for entry in recipe.precision.entries]
    for glob in globs:
        # If the list has a corrected entry too, this one is meant for a module that circuits leave out.
        if (meant := modules.glob_meant(glob.value)) and not any(other.value in candidates(meant) for other in globs):
            message = f"{quote(glob.value)} matches no module of the circuit{did_you_mean(meant)}"
            findings.append(glob.finding(IDLE_MATCH, message, *replacements_for(meant)))
    if findings:
        raise refusal(*findings)


CHECKS = (
    _settings_are_in_use,
    _agrees_with_its_config,
    _collective_is_priced,
    _ignore_list_matches,
    _precision_entries_match,
)
