"""This module writes the cards of cited lines, and of names other than kernels and the ids of whole entries."""

from collections.abc import Iterable

from circuit_ls.formats.citations import Citation
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.symbols import Symbol, SymbolKind, kind_info
from circuit_ls.ide import markup
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.described import TypedNode, typed_root
from circuit_ls.ide.hovers.roofline import citation_of
from circuit_ls.ide.owners import written
from circuit_ls.project.checks.settings import stated_settings
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import CodeSpan, Inline, joined
from circuit_ls.syntax.editing import is_headed
from circuit_ls.syntax.nodes import Array, Table

_MOST_LINES = 16
_MOST_VALUES = 8
_LONGEST_LINE = 160
_LANGUAGES = {"rs": "rust", "cu": "cpp", "cuh": "cpp", "h": "cpp", "py": "python", "toml": "toml"}


def citation_card(project: Project, citation: Citation) -> str:
    source = project.files.answer(citation.path)
    title = markup.labelled("File", CodeSpan(citation.path))
    if not isinstance(source, str):
        return markup.card(
            title, markup.doc(f"Not shown: {source.reason}.") if source else "It is not in this checkout."
        )
    lines = source.removeprefix("\ufeff").removesuffix("\n").split("\n")
    language = _LANGUAGES.get(citation.path.rpartition(".")[2], "")
    blocks, room = [title], _MOST_LINES
    for first, last in citation.ranges or [(1, len(lines))]:
        shown = lines[max(first - 1, 0) : last][:room]
        label = f"Line {first}" if first == last else f"Lines {first}–{last}"
        if first > len(lines):
            blocks.append(f"{label}: past the end of the file, which has {len(lines)}.")
        elif shown:
            cut = f", the first {len(shown)}" if len(shown) < last - max(first, 1) + 1 else ""
            blocks += [f"{label}{cut}:", markup.fenced(_excerpt(shown), language)]
            room -= len(shown)
    return markup.card(*blocks)


def _excerpt(lines: list[str]) -> str:
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return "\n".join(line[indent:].rstrip()[:_LONGEST_LINE] for line in lines)


def source_card(devices: Document, name: str) -> str | None:
    citation = citation_of(devices, name)
    return None if citation is None else markup.card(markup.labelled("Source", CodeSpan(name)), markup.text(citation))


def class_card(project: Project, name: str) -> str | None:
    document = project.document(hardware_path(name))
    if document is None:
        return None
    table, ancestors = document.table("hardware"), project.chain(name)[1:]
    facts: list[Inline] = [["Builds for ", CodeSpan(arch)]] if table and (arch := written(table[1], "arch")) else []
    facts += [["Inherits ", *joined(", then ", map(CodeSpan, ancestors))]] if ancestors else []
    return markup.card(markup.labelled("Class", CodeSpan(name)), markup.bullets(facts))


def setting_card(project: Project, name: str) -> str:
    values = stated_settings(project).get(name)
    stated = markup.text("Policies set it to ", *joined(" or ", map(CodeSpan, values)), ".") if values else None
    return markup.card(markup.labelled("Setting", CodeSpan(name)), stated or "No policy states it.")


def file_card(project: Project, kind: SymbolKind, name: str, path: str) -> str:
    document = project.document(path)
    description = written(document.part(0).checked.root, "description") if document else None
    return markup.card(_title(kind, name), markup.text(description or ""), markup.text(CodeSpan(path)))


def table_card(project: Project, document: Document, definition: Mention) -> str:
    """Returns a card for any kind of name, which shows the values and the location of the table that defines it."""
    part, symbol = definition
    way = typed_root(part.checked, document.format).down_to(symbol.token.start)
    holders = [typed for typed in way if isinstance(typed.node, Table)]
    # A table's values are shown only for its own name. It may define others, as a block does with `stream_in`.
    own = next((typed for typed in holders[-1:] if typed.definition is symbol), None)
    facts = [fact for key in own.node.value if (fact := _fact(own.child(key), symbol))] if own else []
    outer = (each for typed in holders if (each := typed.definition) and each is not symbol)
    within = [span for each in outer for span in (f"{kind_info(each.kind).noun} ", CodeSpan(each.name), ", ")]
    where = markup.text("Defined in ", *within, markup.where(project, definition.place))
    return markup.card(_title(symbol.kind, symbol.name), markup.bullets(facts), where)


def given_values(project: Project, mentions: Iterable[Mention]) -> str:
    """Lists the values that a name is given where it is a key, as a dim is in recipes and config maps."""
    facts: list[Inline] = []
    for mention in mentions:
        part, symbol = mention
        document = project.document(part.path)
        for typed in typed_root(part.checked, document.format).down_to(symbol.token.start)[-1:] if document else ():
            if typed.node.start > symbol.token.start and not is_headed(typed.node):
                text = " ".join(typed.checker.text[typed.node.start : typed.node.end].split())
                facts.append([CodeSpan(text[:_LONGEST_LINE]), " at ", markup.where(project, mention.place)])
    return markup.bullets(facts[:_MOST_VALUES])


def _title(kind: SymbolKind, name: str) -> str:
    return markup.labelled(kind_info(kind).noun.capitalize(), CodeSpan(name))


def _fact(typed: TypedNode, named: Symbol) -> Inline | None:
    """Returns a line with a key and its plain values, or with the names of its tables."""
    items = typed.node.value if isinstance(typed.node, Array) else [typed.node]
    words = [each.name for table in typed.tables() if (each := table.definition)] or [
        item.value if item.kind == "string" else typed.checker.text[item.start : item.end]
        for item in items
        if item.kind not in ("array", "table", "broken") and item.start != named.token.start
    ]
    return [CodeSpan(typed.name), ": ", ", ".join(words)] if words else None
