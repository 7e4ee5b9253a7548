"""This module finds the entries of a quantization block's ignore list that match no module.

Published lists name much that no circuit has, such as a vision tower or a mixer's `dt_bias`. So an entry is reported
only if it is a typo of one that would match, or has a word that nothing else in the list or the circuit has.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from circuit_ls.formats.schema.wording import Suggestion, did_you_mean, near_miss, quote
from circuit_ls.model.checkpoint.dialects import Dialect, body_of, ignore_dialect
from circuit_ls.model.checkpoint.json_object import JsonObject
from circuit_ls.model.checkpoint.matching import PatternError, PatternSet
from circuit_ls.model.checkpoint.quantization import names_of
from circuit_ls.model.modules import Modules

_WORD = re.compile(r"(?<![\\\w])[A-Za-z_]\w\w+")
_OTHER_PARTS = re.compile(
    r"vis|audio|image|video|modal|project|embed|mtp|draft|rout|gate|norm|head|conv", re.IGNORECASE
)


class IdleEntry(NamedTuple):
    text: str
    meant: Suggestion | None

    @property
    def message(self) -> str:
        return f"the ignore list's {quote(self.text)} matches no module of the circuit{did_you_mean(self.meant)}"


def idle_entries(block: JsonObject, modules: Modules, strays: bool = True) -> Iterator[IdleEntry]:
    """Yields the entries that match no module. Without `strays`, it yields only the likely typos."""
    dialect, keys = ignore_dialect(block)
    words = {text: _WORD.findall(text) for key in keys for text in body_of(block).strings(key)}
    uses, known = Counter(word for own in words.values() for word in set(own)), modules.words
    typos = {word: near_miss(word, known) for word in uses.keys() - known}
    for text in words:
        odd = [word for word in words[text] if word in typos]
        is_rare = any(uses[word] == 1 for word in odd)
        repair = None
        if len(odd) == 1 and (meant := typos[odd[0]]):
            repair = meant.within(*re.split(rf"\b{odd[0]}\b", text, maxsplit=1))
            # A word that many entries share is a typo only if the list does not also have the corrected entry.
            repair = repair if is_rare or repair not in words else None
        is_stray = strays and is_rare and not _OTHER_PARTS.search(text)
        if (repair or is_stray) and dialect(text) and not _matches_any(dialect, text, modules):
            if repair and _matches_any(dialect, repair, modules):
                yield IdleEntry(text, repair)
            elif is_stray:
                yield IdleEntry(text, None)


def _matches_any(dialect: Dialect, text: str, modules: Modules) -> bool:
    if (pattern := dialect(text)) is None:
        return False
    literal = "" if pattern.kind == "regex" else max(re.split(r"[*?]", pattern.expression), key=len)
    try:
        patterns = PatternSet([pattern])
    except PatternError:
        return False
    names = (name for module in modules.all if literal in module for name in names_of(module))
    return any(patterns.best(name) is not None for name in names)
