"""This module tells a newer engine's key or word from a mistake, by looking for it in the engine's source."""

import re
from collections.abc import Iterator
from functools import cache

from circuit_ls.formats.catalog import FORMATS, format_of
from circuit_ls.formats.schema.codes import KEY_NEAR_MISS, NEWER_KEY, NEWER_WORD
from circuit_ls.formats.schema.findings import Finding, Unknown, UnknownKey, UnknownWord, finding
from circuit_ls.formats.schema.shapes import shapes_in
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.terms import VOCABULARIES
from circuit_ls.project.files import walk
from circuit_ls.project.memo import memoized
from circuit_ls.project.newer_words import has_word, words_listed
from circuit_ls.project.sources.rust import RustFile, Struct, read_rust
from circuit_ls.project.store import Store

_TEST_FILE = re.compile(r"[/_]tests?(/|\.rs$)")


def as_newer(store: Store, found: Finding) -> Finding | None:
    """Returns the note that replaces a finding if the engine's source has all its unknown words, else None."""
    format_ = format_of(found.place.path) if found.unknown else None
    is_open = found.code == KEY_NEAR_MISS.name  # Only a table that takes any key gives this finding.
    sources = [_source_of(store, format_.loaders, each, is_open) for each in found.unknown] if format_ else []
    if not sources or None in sources:
        return None
    unknown = found.unknown[0]
    if isinstance(unknown, UnknownKey):
        code, noun, effect = NEWER_KEY, "key", "it is not checked, and plans go on without it"
    else:
        code, noun, effect = (
            NEWER_WORD,
            unknown.vocabulary,
            "plans leave out a rule that needs it, and refuse a model that has it",
        )
    message = f"the {noun} {quote(unknown.name)} is newer than circuit-ls ({quote(sources[0])} has it); {effect}"
    return finding(code, found.place, message)._replace(unknown=found.unknown)


@memoized
def _source_of(store: Store, folders: tuple[str, ...], unknown: Unknown, is_open: bool) -> str | None:
    """Returns the first Rust file that has the key or word where the engine would accept it."""
    if isinstance(unknown, UnknownWord):
        lists = _vocabulary_lists(store, folders, unknown.vocabulary)
        return next((path for path, strings in lists if has_word(strings, unknown)), None)
    for path in _mentioning(store, folders, unknown.name):
        for struct in _structs_with(store, folders, path, unknown.name):
            if _loads_table(struct, unknown, is_open) and not _has_better_struct(store, folders, struct, unknown):
                return path
    return None


@memoized
def _vocabulary_lists(store: Store, folders: tuple[str, ...], noun: str) -> tuple[tuple[str, frozenset[str]], ...]:
    """Returns the fullest lists of a vocabulary, with their files. Other code names only some of its words."""
    words, lists = VOCABULARIES[noun], []
    for path in _rust_paths(store, folders):
        if isinstance(text := store.answer(path), str) and 2 * sum(f'"{word}' in text for word in words) >= len(words):
            lists += [(words_listed(strings, noun), path, strings) for strings in _read(store, path).string_lists]
    most = max((count for count, _, _ in lists), default=0)
    return tuple((path, strings) for count, path, strings in lists if count == most > 0)


@memoized
def _rust_paths(store: Store, folders: tuple[str, ...]) -> tuple[str, ...]:
    paths = (path for folder in folders for path in walk(store.files, folder))
    return tuple(path for path in paths if path.endswith(".rs") and not _TEST_FILE.search(path))


def _mentioning(store: Store, folders: tuple[str, ...], name: str) -> Iterator[str]:
    """Yields the Rust files that may contain a name, allowing for `rename_all` changing its case and dashes."""
    first_word = re.split("[-_]|(?<=[a-z])(?=[A-Z])", name)[0] if "-" in name or not name.islower() else name
    for path in _rust_paths(store, folders):
        if isinstance(text := store.answer(path), str) and (name in text or first_word.lower() in text):
            yield path


@memoized
def _read(store: Store, path: str) -> RustFile:
    text = store.answer(path)
    return read_rust(text if isinstance(text, str) else "")


def _structs_with(store: Store, folders: tuple[str, ...], path: str, key: str) -> Iterator[Struct]:
    """Yields each struct of a file that has this key, and each struct that flattens one, with all of their keys."""
    holders = [struct for struct in _read(store, path).structs if key in struct.keys]
    if not holders:
        return
    flattening = [each for other in _mentioning(store, folders, "flatten") for each in _read(store, other).structs]
    names = {struct.name for struct in holders}
    for struct in (*holders, *(each for each in flattening if not names.isdisjoint(each.flattened))):
        yield struct._replace(keys=struct.keys.union(*(inner.keys for inner in _flattened(store, folders, struct))))


def _flattened(store: Store, folders: tuple[str, ...], outer: Struct) -> Iterator[Struct]:
    for name in filter(str.isidentifier, sorted(outer.flattened)):
        for path in _mentioning(store, folders, f"struct {name}"):
            yield from (struct for struct in _read(store, path).structs if struct.name == name)


def _loads_table(struct: Struct, unknown: UnknownKey, is_open: bool) -> bool:
    """Returns true if the struct has the table's required keys, and is no more like another table.

    The engine loads each closed table with `deny_unknown_fields`. Its other structs only look like one.
    """
    keys, shared = struct.keys, len(struct.keys.intersection(unknown.table_keys))
    is_alike = keys.issuperset(unknown.required) if unknown.required else 2 * shared >= len(unknown.table_keys)
    return (
        is_alike
        and (is_open or struct.denies_unknown_fields)
        and not any(len(keys & other - {unknown.name}) > shared for other in _known_tables())
        and not (unknown.name in keys and keys in _known_tables())
    )


def _has_better_struct(store: Store, folders: tuple[str, ...], struct: Struct, unknown: UnknownKey) -> bool:
    """Returns true if another struct has far more of the table's keys, so that this one loads some other table."""
    shared = len(struct.keys.intersection(unknown.table_keys))
    return 2 * shared < len(unknown.table_keys) and any(
        len(other.keys.intersection(unknown.table_keys)) > 2 * shared
        and unknown.name not in other.keys
        and _loads_table(other, unknown, is_open=False)
        for path in _mentioning(store, folders, "deny_unknown_fields")
        for other in _read(store, path).structs
    )


@cache
def _known_tables() -> frozenset[frozenset[str]]:
    return frozenset(frozenset(shape.keys) for format_ in FORMATS for _, shape in shapes_in(format_.shape))
