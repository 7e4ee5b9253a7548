"""What must hold for any text, for each piece of code that reads some; and texts to start from."""

import logging
import re
from contextlib import contextmanager, suppress
from itertools import pairwise

from circuit_ls.background.snapshots import meaning
from circuit_ls.formats import spellings
from circuit_ls.formats.circuits.expressions import ExpressionError, parse_expression
from circuit_ls.formats.citations import citations_in, line_citation
from circuit_ls.formats.companions.audit import HEADING, audit_table
from circuit_ls.formats.layout import AUDIT_PATH
from circuit_ls.formats.row_table import RowTableError, parse_row_table
from circuit_ls.formats.vocabulary import STEPS
from circuit_ls.ide.diagnostics import findings_in
from circuit_ls.ide.fixes.automatic import fix_all
from circuit_ls.project.findings import checked_paths
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.cuda import CudaText
from circuit_ls.project.sources.preprocessor import kernels_of
from circuit_ls.project.sources.rust import read_rust
from circuit_ls.project.sources.tokens import SourceText
from circuit_ls.syntax.blocks import split
from circuit_ls.syntax.lines import LineIndex
from circuit_ls.syntax.parser import parse
from tests.checking import DEVICES, FAMILIES, FUSIONS, HARDWARE, pristine, text_of, with_texts
from tests.ide.asking import ask_everything
from tests.needs import REPOSITORY
from tests.syntax.cursors import check_against_the_parser, check_any_text
from tests.syntax.reading import line_starts, read_by_entries

_REGISTRIES = (DEVICES, HARDWARE, FUSIONS, FAMILIES)
_ENTRIES = [entry for path in _REGISTRIES for entry in re.split(r"\n(?=\[+\w+\])", text_of(path))]
_WITH_CURSORS = [f"{entry[: len(entry) // 2]}\0{entry[len(entry) // 2 :]}" for entry in _ENTRIES]

_CIRCUIT_PATHS = [path for path in checked_paths(pristine(REPOSITORY)) if path.startswith("kernels/circuits/")]
_CIRCUIT_TABLES = [
    (path, table.string[: table.start()], table[0], table.string[table.end() :])
    for path in _CIRCUIT_PATHS
    for table in list(re.finditer(r"(?s).+?(?=\n\[|\Z)", text_of(path, REPOSITORY)))[:10]
]
_RUST = [
    '#[derive(Deserialize)]\n#[serde(rename_all = "kebab-case")]\nstruct A<T> { #[serde(rename = "in")] a: Vec<T>, }',
    "#[derive(serde::Deserialize)] struct B { #[serde(flatten)] rest: A, pub(crate) r#op: fn(u8) -> u8 }",
    "#[cfg(test)] mod tests { const C: char = '\"'; }\nfn f() -> &'static str { match 1 { _ => r#\"op\"# } }",
]
_CUDA = [
    '#ifndef NO_FP4\nextern "C" __global__ void __launch_bounds__(128, 2) k(float* x) {}\n#else\n#endif // end',
    '#define MAKE(n, ...) extern "C" __global__ void k_##n(__VA_ARGS__) \\\n  {}\nMAKE(8, int a)\n#undef MAKE',
    '#define NAME k\n#include "b.cuh"\0#pragma once\n#if defined(A) && B > 1\n__global__ void NAME() {}\n#endif',
]


class _Raise(logging.Handler):
    def emit(self, record):
        raise AssertionError(record.getMessage())


def splitter(text):
    """The text before a NUL is an earlier version, which shares its end."""
    earlier, _, later = text.partition("\0")
    later += earlier[len(later) :]
    blocks = split(later, split(earlier))
    assert blocks == split(later)
    assert "".join(block.text for block in blocks.blocks) == later
    assert line_starts(LineIndex(later, LineIndex(earlier))) == line_starts(LineIndex(later))
    (data, faults), whole = read_by_entries(earlier), parse(earlier)
    assert bool(faults) == bool(whole.findings)
    assert faults or repr(data) == repr(whole.root.plain()) or data == whole.root.plain()


@contextmanager
def _no_logged_errors():
    handler, logger = _Raise(), logging.getLogger("circuit_ls")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _check(project, paths):
    """No check fails, every place lies in its file, and a fresh reading gives the same values."""
    fresh = Project(project.files)
    assert all(meaning(fresh, path) == meaning(project, path) for path in paths)
    with _no_logged_errors():
        for each in (each for path in paths for each in findings_in(project, path)):
            assert 0 <= each.place.start <= each.place.end <= len(project.files.read(each.place.path))


def registries(text):
    texts = {path: f"{text}\n{text_of(path)}" if "[" not in text else text_of(path) + text for path in _REGISTRIES}
    _check(with_texts(texts), _REGISTRIES)


def circuits(text):
    """The first character picks a table of the example's circuit files. The rest takes its place."""
    path, before, _, after = _CIRCUIT_TABLES[ord(text[:1] or "\0") % len(_CIRCUIT_TABLES)]
    project = with_texts({path: before + text[1:] + after}, REPOSITORY)
    _check(project, _CIRCUIT_PATHS)
    with _no_logged_errors():
        ask_everything(project, path, [len(before) + len(text) // 2])


def audit(text):
    """Whatever stands around and in the table, the fixes give each rule a row and remove none."""
    text = text if HEADING in text else f"{HEADING}\n|-|-|\n{text}"
    table = audit_table(text)
    for row in table.rows if table else ():
        assert text[slice(*row.id_span)] == row.id and text[slice(*row.span)] == row.text
    with _no_logged_errors():
        fixed = fix_all(with_texts({AUDIT_PATH: text}), [FUSIONS, AUDIT_PATH]).project
        if table:
            assert "audit-missing-row" not in {each.code for each in findings_in(fixed, FUSIONS)}
            after = audit_table(fixed.files.read(AUDIT_PATH)).rows
            assert [row.id for row in after[: len(table.rows)]] == [row.id for row in table.rows]


def rust(text):
    """A comment changes nothing."""
    assert read_rust(f'/* a /* nested */ " */ // struct\n{text}') == read_rust(text)


def cuda(text):
    """The text after a NUL is the header that every `#include` names."""
    sources = dict(zip(("a.cu", "b.cuh"), text.partition("\0")[::2], strict=True))
    module, header = (SourceText(*source) for source in sources.items())
    plain = CudaText(module.text)
    for name, definitions in {"k": (), **kernels_of(module, lambda *_: header).definitions}.items():
        assert all(0 <= each.start < each.end <= len(sources[each.path]) for each in definitions)
        for offset in plain.definitions(name):
            assert module.text.startswith(name, offset) and plain.tests_at(offset) is not None


def number_formats(text):
    for canonical in (spellings.canonical_format, spellings.canonical_repeat):
        assert (spelling := canonical(text)) is None or canonical(spelling) == spelling
    for step in STEPS:
        assert (spelling := spellings.canonical_step(step, text)) is None or spellings.canonical_step(
            step, spelling
        ) == spelling


def size_expressions(text):
    assert spellings.is_size_expression(text) == spellings.is_size_expression(" ".join(text))
    with suppress(ExpressionError):
        expression = parse_expression(text)
        assert parse_expression(expression.text) == expression
        assert expression.evaluate(dict.fromkeys(expression.names, 3)) > 0


def row_tables(text):
    try:
        table = parse_row_table(text)
    except RowTableError:
        return
    assert parse_row_table(str(table)) == table


def citations(text):
    for citation in filter(None, [*citations_in(text), line_citation(text)]):
        assert 0 <= citation.start < citation.end <= len(text)
        assert all(first <= last <= citation.last_line for first, last in citation.ranges)


def cursor(text):
    """The cursor is at the first NUL, else at the end."""
    before, _, after = text.partition("\0")
    check_any_text(before + after, len(before))
    check_against_the_parser(before + after)


def features(text):
    """Every editing feature, with the cursor placed as above."""
    before, _, after = text.partition("\0")
    for path in _REGISTRIES:
        ask_everything(with_texts({path: before + after}), path, [len(before)])


TARGETS = {
    "splitter": (
        splitter,
        [f"{entry}\n{after}\0[[rule]]" for entry, after in pairwise(_ENTRIES)],
    ),
    "registries": (registries, _ENTRIES),
    "circuits": (circuits, [chr(index) + table[2] for index, table in enumerate(_CIRCUIT_TABLES)]),
    "audit": (audit, ["| `norm` | reference | a | b |\n| `gone` | x |\n", f"# A\r\n{HEADING}\r\n|-|\r\n| `embed` |"]),
    "rust": (rust, _RUST),
    "cuda": (cuda, _CUDA),
    "cursor": (cursor, _WITH_CURSORS),
    "features": (features, _WITH_CURSORS),
    "formats": (number_formats, ["fp8/block128x+064", "nvfp4/g16->e4m3", "bf16*bf16", "chunk064"]),
    "sizes": (size_expressions, ["n*hidden*4 + k/16/sm_count", "2*q_heads+1"]),
    "row-tables": (row_tables, ["uncarried: 4x3 2x1!", "2x2"]),
    "citations": (citations, ["ml/a.rs:1-20,33 (why); k/b.cu:7", "crates/a.rs:12"]),
}
