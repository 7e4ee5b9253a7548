"""This module holds one version of a checkout's files and documents. Every read goes through the memo."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from circuit_ls.formats.catalog import format_of
from circuit_ls.formats.schema.checking import TooManyFindingsError
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.project.files import (
    CachedFiles,
    Files,
    Listing,
    UnreadableFileError,
    normalize,
    read_named,
    text_of_answer,
)
from circuit_ls.project.memo import EditScope, Snapshot, memo_input, memoized


class Store(Snapshot):
    def __init__(self, files: Files, previous: Store | None = None, edit_scope: EditScope | None = None) -> None:
        super().__init__(previous, edit_scope)
        # This holds all that this version has read. The memo does not record reads from it.
        self.seen = CachedFiles(files)
        self.named_files: list[str] = []

    @property
    def files(self) -> RecordedFiles:
        return RecordedFiles(self)

    @memo_input
    def answer(self, path: str) -> str | UnreadableFileError | None:
        """Returns a file's text, None if it is absent, or the error that says why it cannot be read."""
        return self.seen.answer(path)

    @memo_input
    def listing(self, folder: str) -> Listing:
        return self.seen.listing(folder)

    @memo_input
    def named_file(self, absolute_path: str) -> str | UnreadableFileError | None:
        """Returns what `answer` does, for a file that the user has named and that may lie outside the checkout."""
        self.named_files.append(absolute_path)
        try:
            return read_named(Path(absolute_path))
        except UnreadableFileError as error:
            return error.with_traceback(None)

    @memoized
    def exists(self, path: str) -> bool:
        """Returns true if the file exists, even if it cannot be read."""
        return self.answer(path) is not None

    @memoized
    def unreadable(self, path: str) -> UnreadableFileError | None:
        parsed = self._parsed(normalize(path) or "")
        return parsed if isinstance(parsed, UnreadableFileError) else None

    def document(self, path: str) -> Document | None:
        """Returns the parsed file, or None if it is absent, unreadable or of no known format."""
        parsed = self._parsed(normalize(path) or "")
        return parsed if isinstance(parsed, Document) else None

    def documents(self, paths: Iterable[str]) -> list[Document]:
        """Returns the documents at these paths, each once, leaving out the paths that have none."""
        return list(filter(None, map(self.document, dict.fromkeys(paths))))

    @memoized
    def paths_of(self, format_: Format) -> tuple[str, ...]:
        """Returns the paths of the files of this format that are where the engine looks for them."""
        found = [""]
        *folders, name = format_.location.split("/")
        for step in folders:
            found = [f"{above}{each}/" for above in found for each in self._matches(above, step, "folders")]
        paths = (above + each for above in found for each in self._matches(above, name, "files"))
        return tuple(path for path in paths if format_of(path) is format_ and self.exists(path))

    def _matches(self, folder: str, pattern: str, kind: str) -> list[str]:
        if "*" not in pattern:
            return [pattern]
        return [name for name in getattr(self.listing(folder.rstrip("/")), kind) if fnmatchcase(name, pattern)]

    @memoized
    def _parsed(self, path: str) -> Document | UnreadableFileError | None:
        format_, text, earlier = format_of(path), self.answer(path), self.earlier_result
        if format_ is None or not isinstance(text, str):
            return None if isinstance(text, str) else text
        try:
            return Document(path, text, format_, earlier if isinstance(earlier, Document) else None)
        except TooManyFindingsError as error:
            return UnreadableFileError(path, str(error))


class RecordedFiles:
    """This class adapts a snapshot for code that takes any `Files`, so that the memo records its reads."""

    def __init__(self, store: Store) -> None:
        self.answer, self._listing = store.answer, store.listing

    def read(self, path: str) -> str | None:
        return text_of_answer(self.answer(path))

    def listing(self, folder: str) -> Listing:
        return self._listing(folder)


@memoized
def is_full_tree(store: Store) -> bool:
    """Returns true for a complete checkout. A sparse one of kernels/ has the Cargo.toml too, but no crates."""
    return store.exists("Cargo.toml") and "crates" in store.listing("").folders
