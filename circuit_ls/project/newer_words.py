"""This module decides whether a list of strings in the engine's source is a vocabulary, and has a new word of it."""

import re
from collections.abc import Collection

from circuit_ls.formats import spellings, vocabulary
from circuit_ls.formats.fusions.rules import RULE
from circuit_ls.formats.schema.findings import UnknownWord
from circuit_ls.formats.schema.types import Word
from circuit_ls.formats.terms import FORMAT, VOCABULARIES

_WORD = re.compile(r"[\w.-]+(/[\w.-]+)?")
_GROUP_SIZE = re.compile(r"(?<=/g)[1-9][0-9]*$")
_FORMAT_PIECES = {piece for name in FORMAT.words for piece in (*name.split("/"), *re.findall("[a-z]+", name))}
# The engine lists these in the same files as the vocabularies, and some of them share words with the formats.
_WORD_SETS: tuple[Collection[str], ...] = (
    *VOCABULARIES.values(),
    *(key.type.words for key in RULE.keys.values() if isinstance(key.type, Word)),
    vocabulary.STEPS,
    spellings.STATE_TYPES,
    spellings.PRECISIONS,
    spellings.KV_CODECS,
)


def words_listed(strings: frozenset[str], noun: str) -> int:
    """Returns how many words of the vocabulary the strings have, or 0 if they are a list of something else.

    Half is enough: we know the words of all the engine's branches, and no one branch has them all.
    """
    words = VOCABULARIES[noun]
    known = {text.partition("/")[0] for text in strings}.intersection(words)
    is_another_list = any(known.issubset(other) for other in _WORD_SETS if other is not words)
    return 0 if is_another_list or 2 * len(known) < len(words) else len(known)


def has_word(strings: frozenset[str], unknown: UnknownWord) -> bool:
    """Returns true if a list of the word's vocabulary has it, as a word of that vocabulary."""
    word, noun = unknown
    if not _WORD.fullmatch(word) or any(_lists_it_among(strings, unknown, other) for other in _WORD_SETS):
        return False
    if noun != "format":
        return word in strings
    if word in _FORMAT_PIECES or word.endswith(("/g", "/block")):
        return False
    # The engine reads a group size as a number, so its source has only what comes before, or a placeholder.
    start = _GROUP_SIZE.sub("", word)
    kind = start.removesuffix("/g")
    written = {word, start} if kind in _FORMAT_PIECES else {word, start, kind}
    return any(text.partition("{")[0] in written for text in strings)


def _lists_it_among(strings: frozenset[str], unknown: UnknownWord, other: Collection[str]) -> bool:
    """Returns true if the word is listed as part of another set. One function may list both roles and ops."""
    word, noun = unknown
    return word in other and any(each in strings for each in other if each != word and each not in VOCABULARIES[noun])
