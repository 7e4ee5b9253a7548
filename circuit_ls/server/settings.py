"""This module reads the editor's settings, which are in the section `circuit`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from circuit_ls.formats.config import LEVELS, Levels, valid_levels
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.ide.diagnostics import all_codes

SECTION = "circuit"


class EditorSettings(NamedTuple):
    severities: Levels = MappingProxyType({})
    background_planning: bool = True
    warnings: tuple[str, ...] = ()


def section_in(value: object) -> dict[str, object]:
    """Returns our settings. Some clients send the section itself, and some send the object that holds it."""
    if isinstance(value, Mapping) and isinstance(value.get(SECTION), Mapping):
        value = value[SECTION]
    return {key: each for key, each in value.items() if each is not None} if isinstance(value, Mapping) else {}


def settings_from(section: Mapping[str, object]) -> EditorSettings:
    """Reads the settings. An invalid value is replaced by its default, and the result holds a warning about it."""
    warnings = []
    # An empty Lua table arrives as a list.
    stated, planning = section.get("severity") or {}, section.get("backgroundPlanning", True)
    if not isinstance(stated, Mapping):
        warnings.append(f"`{SECTION}.severity` takes an object from codes to severities, not {quote(stated)}")
        stated = {}
    if not isinstance(planning, bool):
        warnings.append(f"`{SECTION}.backgroundPlanning` takes `true` or `false`, not {quote(planning)}")
    severities = valid_levels(stated)
    for code, level in stated.items():
        if code not in all_codes():
            warnings.append(
                f"`{SECTION}.severity`: there is no code {quote(code)}{did_you_mean(closest(code, all_codes()))}"
            )
        elif code not in severities:
            warnings.append(f"`{SECTION}.severity`: {quote(code)} takes {listed(LEVELS)}, not {quote(level)}")
    return EditorSettings(severities, planning is not False, tuple(warnings))
