"""This module finds the kernels that nvcc would emit for a CUDA module, through its macros and quoted includes."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from circuit_ls.limits import MAX_INCLUDES
from circuit_ls.project.sources.conditions import Branch, Condition, MacroTest, condition_of
from circuit_ls.project.sources.macros import Macros, TokenStream, TooLongError, macro_of
from circuit_ls.project.sources.tokens import CudaToken, Directive, SourceText, whole_words

QUALIFIER = "__global__"
_ATTRIBUTE = re.compile(r"__\w+__|__declspec|alignas|decltype|_Pragma")
# Most kernels are declared like this, and a pattern finds them several times faster than tokenizing does.
_PLAIN_DECLARATION = re.compile(rf"{QUALIFIER}\s+void\s+(\w+)\s*\([^(){{}};#]*\)\s*{{")
_WORD = re.compile(r"\w+")
_FEW_DECLARERS = 64

# An includer takes the path of the including file and the quoted name, and returns the included file.
Includer = Callable[[str, str], SourceText | None]


class Definition(NamedTuple):
    """A kernel's definition is placed at its name or, if the name is pasted together, at the call of the macro."""

    path: str
    start: int
    end: int
    tests: tuple[MacroTest, ...]  # These test the conditionals around it, starting with the innermost.
    # This is true if the name is pasted by a macro in the module's own file that also holds the `__global__`.
    is_pasted_in_declaration: bool


class ModuleKernels(NamedTuple):
    definitions: Mapping[str, tuple[Definition, ...]]
    missing_includes: tuple[str, ...]
    is_complete: bool  # This is false if other flags, or text that could not be followed, may give more kernels.
    past_limit: str | None = None  # If reading stopped at a limit, this sentence names the module and the limit.


def kernels_of(module: SourceText, include: Includer) -> ModuleKernels:
    reader, cause = _Reader(module, include), None
    try:
        reader.read(module)
    except TooLongError as error:
        cause = str(error)
    except RecursionError:
        cause = "its macro calls, conditions or includes are nested too deeply"
    return ModuleKernels(
        {name: tuple(found) for name, found in reader.definitions.items()},
        tuple(reader.missing_includes),
        # A missing `.h` belongs to the CUDA toolkit, and defines none of the checkout's kernels.
        not cause and reader.is_complete and all(name.endswith((".h", ".hpp")) for name in reader.missing_includes),
        cause and f"`{module.path}` is not read to its end, because {cause}",
    )


class _Reader:
    def __init__(self, module: SourceText, include: Includer) -> None:
        self.definitions = defaultdict[str, list[Definition]](list)
        self.missing_includes: list[str] = []
        self.is_complete = True
        self._module, self._include = module, include
        self._macros = Macros()
        self._branch = Branch()
        self._certain: dict[str, bool] = {}  # This says whether a macro is defined, if no flag can change that.
        self._ambiguous: set[str] = set()  # The text of these macros depends on the flags.
        self._declarers = {QUALIFIER}  # These words may expand to the start of a kernel.
        self._callers = defaultdict[str, set[str]](set)
        self._closed: set[str] = set()  # These files are being read, or have `#pragma once`.
        self._includes = 0

    def read(self, source: SourceText) -> None:
        self._closed.add(source.path)
        offset, is_once, branch = 0, False, self._branch
        for directive, following in zip(source.directives, [*source.directives[1:], None], strict=False):
            self._read_code(source, offset, directive.start)
            offset = directive.end
            if directive.name == "pragma":
                is_once = is_once or source.text[directive.rest : directive.end].split()[:1] == ["once"]
            else:
                self._obey(source, directive, following)
        self._read_code(source, offset, len(source.text))
        self._branch = branch
        if not is_once:
            self._closed.remove(source.path)

    def _obey(self, source: SourceText, directive: Directive, following: Directive | None) -> None:
        name = directive.name
        if name == "endif":
            self._branch = self._branch.outer or self._branch
        elif name == "else":
            self._branch = self._branch.alternative(Condition(True))
        elif name.startswith(("if", "elif")):
            condition = self._condition(source, directive, following)
            self._branch = (self._branch.opening if name.startswith("if") else self._branch.alternative)(condition)
        elif self._branch.is_compiled is False or not (operands := source.operands(directive)):
            return
        elif name == "define":
            self._define(operands)
        elif name == "undef":
            self._note_definedness(operands[0].text, False)
            if self._branch.is_compiled:
                self._macros.defined.pop(operands[0].text, None)
        elif name == "include":
            self._read_included(source, "".join(token.text for token in self._macros.expanded(operands)))

    def _condition(self, source: SourceText, directive: Directive, following: Directive | None) -> Condition:
        words = [token.text for token in source.operands(directive)]
        if directive.name.endswith("def"):
            words = ["!"] * directive.name.endswith("ndef") + ["defined", *words[:1]]
        condition = condition_of(words, self._certain.get, self._value)
        # An `#ifndef X` before `#define X` is an include guard or a default value, so it counts as taken.
        if condition.holds is None and following and following.name == "define":
            defined = [MacroTest(token.text, "ifndef") for token in source.operands(following)[:1]]
            return Condition(True) if list(condition.if_true) == defined else condition
        return condition

    def _value(self, word: str) -> str:
        macro = self._macros.defined.get(word) if self._certain.get(word) and word not in self._ambiguous else None
        return macro.body[0].text if macro and len(macro.body) == 1 else word

    def _define(self, operands: list[CudaToken]) -> None:
        macro = macro_of(operands)
        if self._branch.is_compiled:
            self._ambiguous.discard(macro.name)
        elif macro.name in self._macros.defined:
            self._ambiguous.add(macro.name)
        self._macros.defined[macro.name] = macro
        self._note_definedness(macro.name, True)
        words = {token.text for token in macro.body}
        for word in words:
            self._callers[word].add(macro.name)
        pending = [] if words.isdisjoint(self._declarers) else [macro.name]
        while pending:
            if (name := pending.pop()) not in self._declarers:
                self._declarers.add(name)
                pending += self._callers[name]

    def _note_definedness(self, name: str, is_defined: bool) -> None:
        if self._branch.is_compiled:
            self._certain[name] = is_defined
        elif self._certain.get(name) != is_defined:
            self._certain.pop(name, None)

    def _read_included(self, source: SourceText, written: str) -> None:
        if not written.startswith('"'):
            return
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise TooLongError(f"it has more than the limit of {MAX_INCLUDES:,} includes")
        included = self._include(source.path, written.strip('"'))
        if included is None:
            self.missing_includes.append(written.strip('"'))
        elif included.path not in self._closed:
            self.read(included)

    def _read_code(self, source: SourceText, start: int, end: int) -> None:
        if self._branch.is_compiled is False:
            return
        for at in self._declarer_offsets(source.text, start, end):
            if at < start or not source.is_code(at):
                continue
            plain = _PLAIN_DECLARATION.match(source.text, at, end)
            if plain and plain[1] not in self._macros.defined:
                name = CudaToken(plain[1], source.path, plain.start(1))
                self._add(name, name)
            else:
                # A declaring macro may be the argument of one that starts the line.
                first = next(source.code_from(max(source.text.rfind("\n", 0, at) + 1, start)), None)
                is_call = first and first.start < at and first.text in self._macros.defined
                start = self._read_declarations(source, first.start if first and is_call else at, at)

    def _declarer_offsets(self, text: str, start: int, end: int) -> list[int]:
        """Finds the declaring words. It searches for each one if there are few, and otherwise scans all words once."""
        if len(self._declarers) > _FEW_DECLARERS:
            return [word.start() for word in _WORD.finditer(text, start, end) if word[0] in self._declarers]
        return sorted(at for word in self._declarers for at in whole_words(text, word, start, end))

    def _read_declarations(self, source: SourceText, start: int, declarer: int) -> int:
        """Reads past the declarer until no expansion or declaration is left open, and returns the offset reached."""
        stream, call, is_open = TokenStream(source.code_from(start)), None, False
        while stream.expanded or is_open or stream.offset <= declarer:
            is_written = not stream.expanded
            if (token := stream.take()) is None:
                break
            call = token if is_written else call
            if self._macros.expand(token, stream):
                continue
            if token.text == QUALIFIER or token.text in ("{", ";"):
                is_open = token.text == QUALIFIER
            elif token.text in self._declarers and is_written:
                self.is_complete = False  # A declaring macro was passed to something that could not be followed.
            elif is_open and (following := stream.peek()) and following.text == "(":
                is_open = self._read_signature(token, call or token, stream)
        return stream.offset

    def _read_signature(self, name: CudaToken, call: CudaToken, stream: TokenStream) -> bool:
        """Reads the brackets after a word, and returns true if the kernel's name is still to come."""
        depth = 0
        while (token := stream.peek()) and token.text not in ("{", ";", QUALIFIER):
            stream.take()
            depth += (token.text == "(") - (token.text == ")")
            if not depth:
                break
        following = stream.peek()
        if _ATTRIBUTE.fullmatch(name.text) or not name.text.isidentifier():
            return True
        if following is None or following.text != ";":
            self._add(name, call)
        # The word may be a macro from outside the checkout, in which case the real name follows it.
        return following is not None and following.text.isidentifier() and following.text not in self._macros.defined

    def _add(self, name: CudaToken, call: CudaToken) -> None:
        paster = self._macros.defined.get(name.pasted_by or "")
        in_declaration = paster is not None and any(token.text == QUALIFIER for token in paster.body)
        is_own = paster is not None and paster.path == call.path == self._module.path
        place = call if name.pasted_by else name
        end, tests = place.start + len(place.text), self._branch.all_tests()
        self.definitions[name.text].append(Definition(place.path, place.start, end, tests, in_declaration and is_own))
        if not self._ambiguous.isdisjoint(self._macros.used if name.pasted_by else name.hidden):
            self.is_complete = False
