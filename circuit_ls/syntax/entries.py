"""Groups a file's blocks into entries: pieces of TOML that mean alone what they mean in the file.

An entry is a `[[rule]]` with its sub-tables, wherever those stand; or all the tables under one other
top-level name; or the pairs before the first header. Each is parsed and checked once per text.
"""

from collections.abc import Callable

from circuit_ls.syntax.blocks import Blocks
from circuit_ls.syntax.parser import Parsed, parse
from circuit_ls.syntax.scalars import line_end


class Entry:
    __slots__ = ("is_first", "pieces", "readable_pieces", "starts")

    def __init__(self, piece: str, start: int, is_first: bool = False) -> None:
        self.pieces = [piece]
        self.starts = [start]
        self.is_first = is_first  # it begins the file, so it may begin with a BOM
        # Set when a faulty header leaves it unclear whose the tables from there on are.
        self.readable_pieces: int | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for entries that parse alike."""
        return (self.is_first, self.readable_pieces, *self.pieces)

    def parse(self) -> Parsed:
        if self.readable_pieces is None:
            return parse(self.text, self.is_first)
        faulty = self.pieces[self.readable_pieces]
        return parse("".join(self.pieces[: self.readable_pieces]) + faulty[: line_end(faulty, 0)], self.is_first)

    def in_file(self, start: int, end: int) -> tuple[int, int]:
        """Moves a span from the entry's text to the file's."""
        shift = passed = 0
        for piece, piece_start in zip(self.pieces, self.starts, strict=True):
            shift = piece_start - passed
            passed += len(piece)
            if start < passed:
                break
        return start + shift, end + shift

    def in_entry(self, offset: int) -> int | None:
        """Moves an offset from the file's text to the entry's, if it lies in the entry."""
        passed = 0
        for piece, piece_start in zip(self.pieces, self.starts, strict=True):
            if piece_start <= offset < piece_start + len(piece) + (not piece.endswith("\n") and bool(piece)):
                return passed + offset - piece_start
            passed += len(piece)
        return None


def group(file: Blocks, preamble_keys: frozenset[str], is_misspelt: Callable[[str], bool]) -> list[Entry]:
    """The first entry holds the pairs before any header, whose top-level names are `preamble_keys`."""
    current = Entry(file.blocks[0].text, 0, is_first=True)
    entries = [current]
    owners = dict.fromkeys(preamble_keys, current)
    arrays: set[str] = set()
    adrift = False
    for (text, name, is_item, is_nested, _), start in zip(file.blocks[1:], file.starts[1:], strict=True):
        if name is None or (name not in owners and is_misspelt(name)):
            # What follows belongs to a table we cannot name: keep it from spoiling another entry.
            adrift = True
            if current.readable_pieces is None:
                current.readable_pieces = len(current.pieces)
        elif not (adrift and is_nested):
            adrift = False
            if name not in owners or (is_item and name in arrays):
                current = owners[name] = Entry(text, start, is_first=start == 0)
                entries.append(current)
                if is_item:
                    arrays.add(name)
                continue
            current = owners[name]
        current.pieces.append(text)
        current.starts.append(start)
    return entries
