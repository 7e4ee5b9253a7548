"""This module finds a `when` that no policy can meet because of a typo."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.findings import Code, EntryFinding, Finding
from circuit_ls.formats.schema.wording import Suggestion, near_miss, nearest, quote
from circuit_ls.formats.spellings import PRECISIONS
from circuit_ls.formats.vocabulary import DERIVED_SETTINGS
from circuit_ls.project.checks import check
from circuit_ls.project.checks.entries import misspelt
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

_code = partial(Code, file="FUSIONS.toml", severity="warning")

NEAR_MISS = _code(
    "when-near-miss",
    "No policy states this setting, or this value of it, so the rule or route never applies; and one that is spelt "
    "almost alike is stated. Policies are those of the recipes, of the config maps, and of a plain checkpoint.",
    'when = { kv_cache_dtpye = "bf16" }',
    'when = { kv_cache_dtype = "bf16" }',
)

Settings = Mapping[str, tuple[str, ...]]
_SWITCH = ("on", "off")
# These words differ by only a letter or two, but none is a typo for another.
_REAL_WORDS = frozenset({*PRECISIONS, "fp8", "fp4", "nvfp4", "mxfp4", "fp16", "fp32", "int8", "int4"})


@memoized
def stated_settings(project: Project) -> Settings:
    """Returns each setting that some policy states, with its values."""
    stated = {name: dict.fromkeys(values) for name, values in DERIVED_SETTINGS.items()}
    for document in project.documents(_policy_paths(project)):
        for name, value in document.gather(_stated_in, None):
            stated.setdefault(name, {}).update(dict.fromkeys(_SWITCH if value in _SWITCH else [value] if value else []))
    return {name: tuple(values) for name, values in stated.items()}


def _policy_paths(project: Project) -> tuple[str, ...]:
    return INSTANCES_PATH, *project.paths_of(CONFIG_MAP)


def _stated_in(entry: CheckedEntry, _: None) -> Iterator[tuple[str, str | None]]:
    for recipe in entry.views("instance"):
        policy = recipe.child("policy")
        if settings := policy and policy.child("settings"):
            yield from ((name, settings.get(name)) for name in settings.table.value)
    for defaults in entry.views("policy"):
        yield from ((name, setting.get("value")) for name, setting in defaults.children().items())


@memoized
def _all_settings(project: Project) -> Settings | None:
    """Returns the stated settings, or None while an entry that could state one has an error."""
    paths = _policy_paths(project)
    knows_all = all(each.knows_all("instance") and each.knows_all("policy") for each in project.documents(paths))
    return stated_settings(project) if knows_all and not any(map(project.unreadable, paths)) else None


@check(FUSIONS)
def conditions_can_be_met(project: Project, document: Document) -> list[Finding]:
    stated = _all_settings(project)
    return document.findings(_check_conditions, stated) if stated else []


def _check_conditions(entry: CheckedEntry, stated: Settings) -> Iterator[EntryFinding]:
    for item in entry.items:
        when = item.view.child("when")
        for name, token in when.table.keys.items() if when else ():
            value = when and when.node(name)
            if name not in stated:
                if meant := setting_meant(name, [each for each in stated if when and not when.has(each)]):
                    reason = f"no policy states the setting {quote(name)}"
                    yield misspelt(NEAR_MISS, token, reason, meant)
            elif value and (meant := value_meant(value.value, stated[name])):
                reason = f"no policy sets {quote(name)} to {quote(value.value)}"
                yield misspelt(NEAR_MISS, value, reason, meant)


def setting_meant(name: str, known: Collection[str]) -> Suggestion | None:
    """Returns the setting for which an unused name is a typo, if any. One wrong digit counts, as in `w4a1_tc`."""
    return near_miss(name, known) or nearest(name, known, most_edits=1)


def value_meant(value: str, known: Collection[str]) -> Suggestion | None:
    """Returns the value in use for which this one is a typo, if any. In a format's name, digits count too."""
    if value in known or value in _REAL_WORDS:
        return None
    return near_miss(value, known) or nearest(value, [*filter(_REAL_WORDS.__contains__, known)], most_edits=1)
