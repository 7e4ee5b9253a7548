"""This module describes measurements.toml, which holds the timed runs that a family's evidence names."""

from circuit_ls.formats.layout import MEASUREMENTS_PATH
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.file_checks import unique
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import TableShape, optional
from circuit_ls.formats.schema.symbols import symbol_kind
from circuit_ls.formats.schema.types import STR, Lenient, ListOf
from circuit_ls.syntax.nodes import TomlNode

DUPLICATE = Code(
    "measurement-duplicate",
    "Evidence names a row by its `kernel` and `regime`, so no two rows have the same.",
    'regime = "decode"',
    'regime = "prefill"',
    file="measurements.toml",
    severity="warning",
)
MEASUREMENT = symbol_kind("measurement", can_rename=False)

_ROW = TableShape(
    "a measurement",
    [
        optional("kernel", Lenient(STR), "The kernel that was timed.", example="module::func"),
        optional("regime", Lenient(STR), "The sizes at which it was timed.", example="TODO"),
    ],
    is_open=True,
)


def mention_kernel(table: View, node: TomlNode, kernel: str) -> None:
    """Records the kernel at the start of a string, so that a rename changes a row and its evidence together."""
    if "::" in kernel and (span := table.checker.part_of(node, 0, len(kernel))):
        table.checker.mention("kernel", kernel, span, span, must_exist=False)


@_ROW.also
def _defines_its_name(row: View) -> None:
    kernel, regime = row.node("kernel"), row.node("regime")
    if kernel and regime and kernel.kind == regime.kind == "string":
        mention_kernel(row, kernel, kernel.value)
        row.checker.mention(MEASUREMENT, f"{kernel.value} @ {regime.value}", regime, defines=True)


MEASUREMENTS = Format(
    MEASUREMENTS_PATH,
    TableShape("measurements.toml", [optional("m", ListOf(_ROW), "One timed run of a kernel.")], is_open=True),
    {"m": dict},
    (unique(MEASUREMENT, DUPLICATE, "an earlier row measures {}; keep one of them"),),
    loaders=(),
)
