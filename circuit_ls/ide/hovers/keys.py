"""This module explains what a key means and accepts, and what a word of a vocabulary means."""

from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import ANYTHING, Either, ListOf, MapOf, Number, Type, Word
from circuit_ls.formats.schema.wording import listed
from circuit_ls.ide import markup
from circuit_ls.ide.described import Described, word_type
from circuit_ls.report.document import CodeSpan, joined, prose

_MOST_EXPLAINED_WORDS = 10


def key_card(name: str, described: Described) -> str | None:
    type_, holder, key = described
    if isinstance(holder, TableShape) and key:
        return described_key_card(key)
    if key is None:
        return None
    meaning = holder.keys.words.get(name) if isinstance(holder, MapOf) and holder.keys else None
    title = markup.labelled("Key", CodeSpan(name), " of ", CodeSpan(key.name))
    return markup.card(title, markup.doc(f"{key.doc} {meaning or ''}".rstrip()), *_allowed(type_))


def unread_key_card(name: str, described: Described) -> str | None:
    if isinstance(described.holder, TableShape) and described.holder.is_open:
        return markup.card(markup.labelled("Key", CodeSpan(name)), "The planner does not read this key.")
    return None


def described_key_card(key: Key) -> str:
    need = "required" if key.required else "required where most tables have it" if key.by_majority else "optional"
    return markup.card(
        markup.labelled("Key", CodeSpan(key.name), f" · {need}"), markup.doc(key.doc), *_allowed(key.type)
    )


def word_card(word: str, type_: Type, key: Key | None) -> str | None:
    """Returns the card of a vocabulary word. A word with no description of its own gets that of its key."""
    if not (key and isinstance(type_, Word) and (word in type_.words or type_.accepts(word))):
        return None
    meaning = type_.words.get(word) or type_.words.get(word.partition(":")[0] + ":")
    title = markup.labelled("Value", CodeSpan(word), " of ", CodeSpan(key.name))
    return markup.card(title, markup.doc(meaning or f"{key.doc} It takes {type_.label}."))


def _allowed(type_: Type) -> list[str]:
    if type_ is ANYTHING:
        return []
    word = word_type(type_)
    words, is_closed = word.words, word.label == listed(word.words) and not isinstance(type_, Either)
    forms = ("a list of" if isinstance(type_, ListOf) else "one of") if is_closed else type_.label
    if words and len(words) <= _MOST_EXPLAINED_WORDS and all(words.values()):
        meanings = ([CodeSpan(name), ": ", *prose(meaning)] for name, meaning in words.items())
        return [markup.doc(f"Takes {forms}:"), markup.bullets(meanings)]
    if is_closed:
        return _listed(f"Takes {forms}", list(words))
    bound = f", {type_.must}" if isinstance(type_, Number) and type_.must else ""
    blocks = [markup.doc(f"Takes {type_.label}{bound}.")]
    table = type_.item if isinstance(type_, ListOf) else type_
    if isinstance(table, TableShape):
        blocks += _listed("Required keys", table.required)
    elif isinstance(table, MapOf) and table.keys:
        blocks += _listed("Keys", [name for name in table.keys.words if ":" not in name])
    elif any(f"`{name}`" not in type_.label for name in words) and "<precision>" not in type_.label:
        blocks += _listed("Values", [name for name in words if ":" not in name and "." not in name])
    return blocks


def _listed(label: str, names: list[str]) -> list[str]:
    return [markup.text(f"{label}: ", *joined(", ", map(CodeSpan, names)))] if names else []
