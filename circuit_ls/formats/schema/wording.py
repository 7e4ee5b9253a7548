"""This module words messages: it quotes values, counts things and suggests the word that was meant."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

_Finding = TypeVar("_Finding")
_MOST_FINDING_LINES = 20
_LONGEST_QUOTE = 120
_LONGEST_LIST = 16
# Past this, many unknown words against many known ones would take time that grows with their product.
_MOST_SUGGESTED_FROM = 10_000
_MOST_NAMED_CANDIDATES = 4
_DIGITS = re.compile(r"[0-9]+")
_PART = re.compile(r"[a-z0-9]+")
_SEPARATORS = re.compile(r"[-_ ]")


def quote(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[: _LONGEST_QUOTE + 1])
    if not text.strip():
        return f'`"{text[:_LONGEST_QUOTE]}"`'
    return f"`{text[:_LONGEST_QUOTE]}…`" if len(text) > _LONGEST_QUOTE else f"`{text}`"


def listed(words: Iterable[object], joiner: str = "or", most: int = _LONGEST_LIST) -> str:
    quoted = [quote(word) for word in words]
    if len(quoted) > most:
        quoted[most - 1 :] = [f"{len(quoted) - most + 1} more"]
    return f"{', '.join(quoted[:-1])} {joiner} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)


class Suggestion(str):
    """A suggestion is a word that may have been meant, with the `others` that are as near.

    Only `closest_word` gives a certain one, which `check --fix` writes without asking.
    """

    others: tuple[str, ...] = ()
    is_certain = False

    def within(self, before: str = "", after: str = "") -> Suggestion:
        """Returns the same suggestion for a longer text that holds the word."""
        return _suggestion(before + self + after, [before + each + after for each in self.others], self.is_certain)


def _suggestion(word: str, others: Iterable[str] = (), is_certain: bool = False) -> Suggestion:
    suggestion = Suggestion(word)
    suggestion.others, suggestion.is_certain = tuple(others), is_certain
    return suggestion


def candidates(meant: str | None) -> tuple[str, ...]:
    """Returns a suggested word, and then those that are as near."""
    return (str(meant), *(meant.others if isinstance(meant, Suggestion) else ())) if meant else ()


def closest(word: str, known: Collection[str]) -> Suggestion | None:
    """Returns the known word that a wrong word was probably meant to be, preferring one that begins with it."""
    near = _near(word, known, 1 if len(word) < 5 else 2 if len(word) < 12 else 3)
    longer = sorted((name for name in known if name.startswith(word)), key=len) if len(word) > 2 else []
    if near:
        return _best(word, near, longer)
    related = [*longer, *(name for name in known if len(name) > 3 and word.startswith(name))]
    return _suggestion(related[0]) if len(related) == 1 else None


def closest_word(word: str, words: Collection[str]) -> Suggestion | None:
    """Does what `closest` does, for the keys and words that the format itself fixes.

    Never use it for names that users choose: a new kernel may differ from an old one by a letter.
    """
    meant = closest(word, words)
    return _suggestion(meant, is_certain=True) if meant and not meant.others and _is_typo(word, meant) else meant


def _is_typo(typed: str, word: str) -> bool:
    """Returns true if `typed` can hardly be anything but a mistyped `word`.

    Short parts, first letters and digits carry meaning by themselves: `top_p` is no typo for `top_k`, nor
    `launch_ms` for `launch_us`, `gelu2` for `relu2` or `f16` for `bf16`.
    """
    from rapidfuzz.distance import Prefix

    typed, word = typed.lower(), word.lower()
    if _SEPARATORS.sub("", typed) == _SEPARATORS.sub("", word):
        return True
    at = Prefix.similarity(typed, word)
    wrong, right = typed[at:], word[at:]
    is_added = wrong[1:] == right and wrong[0].isalpha()
    if wrong == right[1:2] + right[:1] + right[2:] or (is_added and typed[:at].endswith(wrong[0])):
        return True
    is_dropped, is_changed = wrong == right[1:], wrong[1:] == right[1:] and wrong[:1].isalpha()
    part = next((each for each in _PART.finditer(word) if each.start() + 2 <= at < each.end() + is_added), None)
    if not (part and part[0].isalpha() and (is_added or is_dropped or is_changed)):
        return False
    # A short part that ends otherwise may be another word, as `qkv` is beside `qkvz`.
    return len(part[0]) >= (5 if at == part.end() - 1 and not is_added else 4)


def near_miss(word: str, known: Collection[str]) -> Suggestion | None:
    """Suggests more strictly than `closest`, for a word that may be right as it is: `int4` is no typo for `int8`."""
    shape, near = _DIGITS.sub("0", word), _near(word, known, 1 if len(word) < 8 else 2)
    return _best(word, {name: edits for name, edits in near.items() if _DIGITS.sub("0", name) != shape})


def nearest(word: str, known: Collection[str], most_edits: int) -> Suggestion | None:
    return _best(word, _near(word, known, most_edits))


def _best(word: str, near: dict[str, int], longer: Sequence[str] = ()) -> Suggestion | None:
    if not near:
        return None
    fewest = min(near.values())
    nearest_names = [name for name, edits in near.items() if edits == fewest]
    best = next((name for name in (*near, *longer) if name.startswith(word)), nearest_names[0])
    return _suggestion(best, (name for name in nearest_names if name != best))


def _near(word: str, known: Collection[str], most_edits: int) -> dict[str, int]:
    """Returns the near words with their edit distances, nearest first, and otherwise in the order of `known`."""
    if not word or not 0 < len(known) <= _MOST_SUGGESTED_FROM:
        return {}
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    # Folding the case of every known word is the slow part, and nearly all are in lower case already.
    fold = None if word == word.lower() else str.lower
    found = extract(word, list(known), scorer=OSA.distance, processor=fold, score_cutoff=most_edits, limit=None)
    return {name: edits for name, edits, _ in found if edits < max(len(word), len(name))}


def did_you_mean(suggestion: str | None, otherwise: str = "") -> str:
    """Returns the end of a message: the suggestion if there is one, and the advice `otherwise` if not."""
    if suggestion:
        return f"; did you mean {listed(candidates(suggestion), most=_MOST_NAMED_CANDIDATES)}?"
    return f"; {otherwise}" if otherwise else ""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def capped_lines(findings: Sequence[_Finding], line_of: Callable[[_Finding], str]) -> list[str]:
    """Returns the lines of an error message: one for each of the first findings, and then a count of the rest."""
    lines = list(map(line_of, findings[:_MOST_FINDING_LINES]))
    if len(findings) > _MOST_FINDING_LINES:
        lines.append(f"and {len(findings) - _MOST_FINDING_LINES} more; `circuit-ls check` lists them")
    return lines
