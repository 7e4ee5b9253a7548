"""This module parses the `activation_quantization` setting, which has a word for each op family and range of rows."""

import re

from circuit_ls.formats.schema.wording import Suggestion, closest_word

SETTING = "activation_quantization"

_WORDS = ("adaptive", "declared", "bf16", "fp8", "nvfp4")
_FAMILIES = {
    "gdn": ("qkvz", "ba", "gdn_out"),
    "attn": ("q", "k", "v", "o"),
    "ffn": ("gate_up", "down"),
    "moe": ("router", "expert_gate_up", "expert_down"),
    "lm_head": ("lm_head",),
}
_RUNG = re.compile(r"([0-9]{1,20})(-([0-9]{1,20})?)?=(.*)")

_Ladder = list[tuple[int, str]]  # Each rung is the first row count that it serves, and its word.


class LadderError(ValueError):
    """This error says how the setting is malformed. It has no place, so the caller adds one."""


def word_for(name: str, setting: str, rows: int) -> str:
    """Returns the setting's word for a node at a row count. `name` is a `linear` node's role, or another node's op."""
    words = words_at(setting, rows)
    if name.startswith(("shared_", "moe_latent_")):
        return words["moe"]
    return next((words[family] for family, names in _FAMILIES.items() if name in names), "adaptive")


def words_at(setting: str, rows: int) -> dict[str, str]:
    """Returns the setting's word for each family of ops at a row count."""
    try:
        ladders = _ladders(setting)
    except ValueError as error:
        raise LadderError(f"the setting `{SETTING}={setting}` is malformed: {error}") from None
    return {family: [word for first, word in ladder if first <= rows][-1] for family, ladder in ladders.items()}


def setting_meant(setting: str) -> Suggestion | None:
    """Returns the setting with its first misspelt word or family corrected, if it has one."""
    for word in re.finditer(r"[A-Za-z_]\w*", setting):
        known = _FAMILIES if setting.startswith(":", word.end()) else _WORDS
        if word[0] not in known and (meant := closest_word(word[0], known)):
            return meant.within(setting[: word.start()], setting[word.end() :])
    return None


def _ladders(setting: str) -> dict[str, _Ladder]:
    base, *overrides = setting.split(",")
    stated: dict[str, _Ladder] = {}
    for override in overrides:
        family, _, ladder = override.partition(":")
        if family not in _FAMILIES:
            raise ValueError(f"`{family}` is none of the families {', '.join(_FAMILIES)}")
        if family in stated:
            raise ValueError(f"`{family}` is given twice")
        stated[family] = _ladder(ladder)
    return dict.fromkeys(_FAMILIES, _ladder(base)) | stated


def _ladder(text: str) -> _Ladder:
    if "=" not in text:
        return [(1, _word(text))]
    ladder = []
    expected: int | None = 1
    for rung in text.split(";"):
        match = _RUNG.fullmatch(rung)
        if match is None:
            raise ValueError(f"`{rung}` is not `N=word`, `N-M=word` or `N-=word`")
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first != expected or (last is not None and last < first):
            raise ValueError(f"the rungs must start at 1 and leave no gap, and `{rung}` does not follow")
        ladder.append((first, _word(match[4])))
        expected = None if last is None else last + 1
    if expected is not None:
        raise ValueError(f"the last rung must be open, as in `{expected}-=bf16`")
    return ladder


def _word(text: str) -> str:
    if text not in _WORDS:
        raise ValueError(f"`{text}` is none of {', '.join(_WORDS)}")
    return text
