"""Digests of what a snapshot has read, so that another process can tell whether its own snapshot reads the same."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.project.files import UnreadableFileError, read_named
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

Digests = Mapping[str, bytes]  # by path


class Fingerprints(NamedTuple):
    """A change in `definitions` is taken to change the plans. For the others, only the worker's memo can tell."""

    definitions: Digests  # the registries, circuits and configs
    sources: Digests  # all other files
    listings: Digests
    named_files: Digests  # by absolute path, the files of a checkpoint that is not one of the project's models

    @classmethod
    def of(cls, project: Project, named_files: Digests) -> "Fingerprints":
        sources = [path for path in project.seen.texts if not is_definition(path)]
        return cls(
            definitions_read(project),
            {path: _source_digest(project, path) for path in sources},
            {folder: _listing_digest(project, folder) for folder in list(project.seen.listings)},
            named_files,
        )

    def changed_sources(self, project: Project) -> set[str]:
        """The other files and the folders that are different in this project."""
        files = {path for path, digest in self.sources.items() if digest != _source_digest(project, path)}
        return files | {path for path, digest in self.listings.items() if digest != _listing_digest(project, path)}

    def has_changed_named_files(self) -> bool:
        return any(digest != named_file_digest(path) for path, digest in self.named_files.items())


def named_file_digest(path: str) -> bytes:
    try:
        return _digest(read_named(Path(path)))
    except UnreadableFileError as error:
        return _digest(error)


def is_definition(path: str) -> bool:
    return path.endswith(".json") or (path.endswith(".toml") and format_of(path) is not None)


def definitions_read(project: Project) -> Digests:
    return definition_digests(project, list(filter(is_definition, project.seen.texts)))


def definition_digests(project: Project, paths: Iterable[str]) -> Digests:
    return {path: _definition_digest(project, path) for path in paths}


def changed_definitions(project: Project, digests: Digests) -> set[str]:
    return {path for path, digest in digests.items() if digest != _definition_digest(project, path)}


@memoized
def _definition_digest(project: Project, path: str) -> bytes:
    """Equal for two TOML texts that differ only in layout, comments and the citations of rules."""
    document = project.document(path)
    return _digest(b"".join(document.gather(_entry_digests, document.format)) if document else project.answer(path))


def _entry_digests(entry: CheckedEntry, format_: Format) -> Iterator[bytes]:
    if entry.has_errors:
        yield _digest(entry.root.checker.text)
        return
    for key, value in entry.root.table.plain().items():
        are_rules = format_ is FUSIONS and key == "rule"
        yield _digest((key, [{**rule, "cite": None} for rule in value] if are_rules else value))


@memoized
def _source_digest(project: Project, path: str) -> bytes:
    return _digest(project.answer(path))


def _listing_digest(project: Project, folder: str) -> bytes:
    return _digest(project.listing(folder))


def _digest(value: object) -> bytes:
    text = value if isinstance(value, str) else ascii(value)
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
