"""This module parses row tables, such as `uncarried: 4x3 2x1!`, which give the shape of a batched verify."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from circuit_ls.formats.schema.wording import quote
from circuit_ls.limits import MAX_ROWS

_UNCARRIED = "uncarried: "
_RUN = re.compile(r"\+?([0-9]+)x\+?([0-9]+)(!?)")
_FAR_PAST_THE_LIMIT = 20  # This is a number of digits.

RowTableErrorKind = Literal["empty", "malformed", "zero", "single", "repeated", "too-many-rows"]


class RowTableError(ValueError):
    def __init__(self, kind: RowTableErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class TableRun(NamedTuple):
    """A run in a row table is `n` adjacent sequences with `k` rows each."""

    k: int
    n: int
    contiguous: bool

    def __str__(self) -> str:
        return f"{self.k}x{self.n}{'' if self.contiguous else '!'}"


class RowTable(NamedTuple):
    runs: tuple[TableRun, ...]
    carried: bool

    @property
    def rows(self) -> int:
        return sum(run.k * run.n for run in self.runs)

    def __str__(self) -> str:
        return ("" if self.carried else _UNCARRIED) + " ".join(map(str, self.runs))


def parse_row_table(text: str) -> RowTable:
    table = RowTable(tuple(map(_run, text.removeprefix(_UNCARRIED).split())), not text.startswith(_UNCARRIED))
    if not table.runs:
        raise RowTableError("empty", "the row table has no run; write runs such as `4x3 2x2`")
    for run in table.runs:
        if not (run.k and run.n):
            raise RowTableError("zero", f"the run `{run}` has no rows; both numbers start at 1")
    for run in table.runs:
        if run.n == 1 and run.contiguous:
            raise RowTableError("single", f"a run of one sequence is never contiguous; write `{run}!`")
    for first, second in pairwise(table.runs):
        if first.k == second.k:
            message = f"the neighbouring runs `{first}` and `{second}` both have {first.k} rows a sequence; join them"
            raise RowTableError("repeated", message)
    if table.rows > MAX_ROWS:
        raise _too_many_rows()
    return table


def _run(token: str) -> TableRun:
    match = _RUN.fullmatch(token)
    if match is None:
        message = (
            f"{quote(token)} is not a run; write `<rows>x<sequences>`, with `!` after a run that is not contiguous"
        )
        raise RowTableError("malformed", message)
    if max(len(match[1]), len(match[2])) > _FAR_PAST_THE_LIMIT:
        raise _too_many_rows()
    return TableRun(int(match[1]), int(match[2]), not match[3])


def _too_many_rows() -> RowTableError:
    return RowTableError("too-many-rows", f"the row table has more than the limit of {MAX_ROWS} rows")
