"""This module describes CRITICAL_PAIRS.toml, which lists the overlapping rules that priority alone may decide."""

from collections.abc import Iterator
from functools import partial

from circuit_ls.formats.layout import PAIRS_PATH
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Format
from circuit_ls.formats.schema.findings import AddKeys, Code, DropItem, Finding, Place, Related, finding
from circuit_ls.formats.schema.shapes import TableShape, optional
from circuit_ls.formats.schema.types import ListOf, Text
from circuit_ls.formats.schema.wording import listed, quote

_code = partial(Code, file="CRITICAL_PAIRS.toml")
_MOST_PAIRS = 32

BAD_ENTRY = _code(
    "pair-bad-entry",
    f"A pair names two different rules, and says why priority may decide. There are at most {_MOST_PAIRS}.",
    'rules = ["norm"]',
    'rules = ["norm", "norm_quant"]',
)
DUPLICATE = _code(
    "pair-duplicate",
    "Two rules are listed together once, in either order.",
    'rules = ["norm_quant", "norm"]',
    'rules = ["embed", "norm"]',
    severity="warning",
)

# The engine has its own error for a missing key here, so the shape makes both optional and a check requires them.
_PAIR = TableShape(
    "a pair",
    [
        optional("rules", ListOf(Text(names="rule")), "The two rules' ids, in either order.", example=["TODO", "TODO"]),
        optional("why", Text(BAD_ENTRY), "Why priority alone may decide between them.", example="TODO"),
    ],
    is_open=True,
)


@_PAIR.also
def _is_whole(pair: View) -> None:
    if missing := tuple(filter(pair.lacks, _PAIR.keys)):
        pair.on_header(BAD_ENTRY, f"a pair needs {listed(missing, 'and')}", AddKeys(missing))
    if (rules := pair.get("rules")) is not None and not len(rules) == len(set(rules)) == 2:
        pair.on_value(BAD_ENTRY, "rules", "`rules` takes the ids of exactly two different rules")


def _pairs_are_distinct_and_few(document: Document) -> Iterator[Finding]:
    seen: dict[frozenset[str], Place] = {}
    for number, (part, pair) in enumerate(document.items("pair"), 1):
        if number == _MOST_PAIRS + 1:
            message = f"this is pair {number}, and the engine takes at most {_MOST_PAIRS}"
            yield finding(BAD_ENTRY, part.place(pair.view.table.header), message)
        if rules := pair.view.get("rules"):
            place = part.place(pair.view.table.value["rules"])
            if (first := seen.setdefault(frozenset(rules), place)) is not place:
                message = f"an earlier pair has {quote(rules[0])} and {quote(rules[1])}; drop this one"
                yield finding(
                    DUPLICATE, place, message, (Related(first, "first given here"),), (DropItem(whole_table=True),)
                )


PAIRS = Format(
    PAIRS_PATH,
    TableShape(
        "CRITICAL_PAIRS.toml",
        [optional("pair", ListOf(_PAIR), "Two rules that overlap in some plan, where priority alone decides.")],
        is_open=True,
    ),
    {"pair": dict},
    (_pairs_are_distinct_and_few,),
)
