"""This module defines what the parts of completion share: the token that is being typed, and a suggestion."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.symbols import kind_info
from circuit_ls.ide.completion.snippets import SnippetWriter
from circuit_ls.ide.cursor_context import CursorContext
from circuit_ls.ide.drafts import Drafter
from circuit_ls.ide.edits import keeps_the_syntax
from circuit_ls.syntax.cursor import Token
from circuit_ls.syntax.editing import Edit
from circuit_ls.syntax.nodes import Span
from circuit_ls.syntax.scalars import line_end
from circuit_ls.syntax.writing import TOML, Writer

Kind = Literal["key", "word", "name", "file", "folder", "snippet"]
_NEXT = re.compile(r"(?:\s|#[^\n]*+)*+(.)")
_WORD = re.compile(r"\w+")


class Completion(NamedTuple):
    label: str
    kind: Kind
    detail: str
    doc: str  # This is Markdown.
    span: Span
    text: str
    snippet: str | None = None  # This is the same text with tab stops.
    filter: str | None = None  # If set, the typed text is matched against this instead of the label.
    replaces_word: bool = False  # If true, it is offered whatever the word at the cursor, so only until the next key.


class CompletionWord(NamedTuple):
    """A candidate is a word or name to suggest, before it is quoted for its position."""

    name: str
    kind: Kind
    detail: str
    doc: str


class CompletionRequest:
    def __init__(self, context: CursorContext, token: Token) -> None:
        self.context = context
        self.token = token
        self.whole = Span(token.start, token.end)

    @cached_property
    def drafter(self) -> Drafter:
        """Returns a drafter whose drafts use the latest name defined above the cursor, for each ordered kind."""
        context = self.context
        above = context.document.part_at(max(context.document.text.rfind("\n", 0, self.token.lead), 0))
        defined = sorted(above[0].checked.definitions if above else (), key=lambda symbol: symbol.token)
        latest = (each for each in defined if above and each.token.end <= above[1] and kind_info(each.kind).is_ordered)
        return Drafter(context.project, context.document, names={each.kind: each.name for each in latest})

    @cached_property
    def rest_of_line(self) -> str:
        text = self.context.document.text
        return text[self.token.end : line_end(text, self.token.end)].partition("#")[0].strip()

    @cached_property
    def separator(self) -> str | None:
        """Returns the text that must follow a value or pair written here, or None if there is no room for one."""
        token, text = self.token, self.context.document.text
        following = _NEXT.match(text, token.end, self.context.block.end)
        if following is None or (token.is_nested and following[1] in ",]}"):
            return ""
        if not self.rest_of_line:
            later = next((other for other in self.context.cursor.others if other.start >= token.end), None)
            return "," if token.is_nested and later and later.is_nested else ""
        is_item = token.is_nested and (token.role == "key" or isinstance(token.path[-1], int))
        return "," if is_item and not text.endswith(".", 0, token.start) else None

    @cached_property
    def word(self) -> Span:
        """Returns the span to replace inside quotes: the whole text, or one name if the string holds several."""
        start, end = self.token.inside
        if not (self.context.token_type and self.context.token_type.embeds):
            return Span(start, end)
        words = (Span(*each.span()) for each in _WORD.finditer(self.context.document.text, start, end))
        offset = self.context.offset
        return next((each for each in words if each.start <= offset <= each.end), Span(offset, offset))

    def entry(self, section: str) -> View | None:
        """Returns the entry around the cursor if it belongs to this section, such as `rule` or `family`."""
        item = self.context.item
        return item.view if item and item.section == section else None

    def in_quotes(self, candidate: CompletionWord) -> Completion:
        """Returns a suggestion for inside a string, which also closes the string if that is needed."""
        token = self.token
        written = TOML.scalar(candidate.name)[1:-1] if token.quote[0] == '"' else candidate.name
        closer = "" if token.is_closed or candidate.kind == "folder" or candidate.name.endswith(":") else token.quote
        if self.word.end < token.inside.end:
            closer = ""
        return Completion(*candidate, self.word, written + closer)

    def written(
        self, candidate: CompletionWord, write: Callable[[Writer], str], is_open_ended: bool = True
    ) -> Completion:
        """Returns a suggestion that replaces the token with what `write` gives, both as text and as a snippet."""
        after = self.separator or ""
        return Completion(*candidate, self.whole, write(TOML) + after, write(SnippetWriter(is_open_ended)) + after)

    def plain(self, candidate: CompletionWord, value: object) -> Completion:
        """Returns a suggestion that replaces the token with a value that has no placeholders."""
        return Completion(*candidate, self.whole, TOML.value(value) + (self.separator or ""))

    def keeps_the_syntax(self, suggestion: Completion) -> bool:
        """Returns true if the suggestion adds no syntax error, such as a duplicate key. It reparses the entry."""
        return keeps_the_syntax(
            self.context.project, self.context.document.path, [Edit(*suggestion.span, suggestion.text)]
        )
