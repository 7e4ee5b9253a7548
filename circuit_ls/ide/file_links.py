"""This module follows the links between files: a circuit names its libraries, and a config map or recipe a circuit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from circuit_ls.formats.catalog import FORMATS
from circuit_ls.formats.layout import class_of
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.entry import CheckedEntry
from circuit_ls.formats.schema.symbols import Symbol, SymbolKind, kind_info
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.project.snapshot import Project


class LinkEnd(NamedTuple):
    """A link starts or ends at a whole file, or at a table that names files of its own, as each recipe does."""

    path: str
    item: object = None


def named_files(project: Project, kind: SymbolKind) -> dict[str, str]:
    """Returns the path of each name, for a kind of symbol that names files."""
    location = kind_info(kind).location or ""
    before, _, after = location.partition("*")
    paths = (path for format_ in FORMATS if format_.location == location for path in project.paths_of(format_))
    return {path.removeprefix(before).removesuffix(after): path for path in paths}


class FileLinks:
    def __init__(self, project: Project, documents: Iterable[Document]) -> None:
        self._linked: dict[LinkEnd, set[LinkEnd]] = defaultdict(set)
        for document in documents:
            for symbol in document.gather(_file_names, None):
                source = LinkEnd(document.path, symbol.item)
                targets = self._linked[source]
                if project.exists(path := (kind_info(symbol.kind).location or "").replace("*", symbol.name)):
                    targets.add(LinkEnd(path))
                    self._linked[LinkEnd(path)].add(source)

    def unit(self, path: str, item: object) -> LinkEnd:
        return LinkEnd(path, item) if LinkEnd(path, item) in self._linked else LinkEnd(path)

    def unit_of(self, mention: Mention) -> LinkEnd:
        return self.unit(mention.part.path, mention.symbol.item)

    def around(self, units: Iterable[LinkEnd]) -> set[LinkEnd]:
        """Returns these units and those that are one link away."""
        return {near for unit in units for near in (unit, *self._linked.get(unit, ()))}

    def near(self, units: Iterable[LinkEnd]) -> set[LinkEnd]:
        """Returns the units within two links, so that a recipe or a library reaches a library through a circuit."""
        return self.around(self.around(units))

    def is_of_every_model(self, mention: Mention) -> bool:
        """Returns true if a mention applies to every model, because it is in a class's files and names no circuit."""
        return class_of(mention.part.path) is not None and self.unit_of(mention).item is None

    def connected(self, start: Mention, mentions: Sequence[Mention]) -> list[Mention]:
        """Returns the mentions that links reach from `start`, passing only through files that have one of them."""
        holders, reached = set(map(self.unit_of, mentions)), {self.unit_of(start)}
        while more := (self.around(reached) & holders) - reached:
            reached |= more
        return [each for each in mentions if self.unit_of(each) in reached]


def _file_names(entry: CheckedEntry, _: None) -> Iterator[Symbol]:
    return (symbol for symbol in entry.symbols if kind_info(symbol.kind).location)
