"""This module answers `textDocument/codeAction` with quick fixes and recipe drafts."""

from collections.abc import Iterator

from lsprotocol import types

from circuit_ls.errors import UserError
from circuit_ls.formats.circuits.names import INSTANCES_PATH
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.server.core import Server
from circuit_ls.server.open_file import OpenFile

_APPLY_FIX = "circuit.applyFix"
_KINDS = (types.CodeActionKind.QuickFix, types.CodeActionKind.Refactor)
# Editors ask at every change of the selection, which may be the whole file, so the work is capped.
_MAX_FINDINGS = 40


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(list(_KINDS)))
    def code_action(params: types.CodeActionParams) -> list[types.CodeAction] | list[types.Command] | None:
        file, wanted = server.checkouts.file(params.text_document.uri), params.context.only or _KINDS
        if file is None or not any(kind in wanted for kind in _KINDS):
            return None
        actions = _quick_fixes(file, params) if types.CodeActionKind.QuickFix in wanted else []
        if file.path == INSTANCES_PATH and types.CodeActionKind.Refactor in wanted:
            actions += _recipe_drafts(file)
        if server.capability("text_document.code_action.code_action_literal_support"):
            return actions
        return [each.command or types.Command(each.title, _APPLY_FIX, arguments=[each]) for each in actions]

    @server.command(_APPLY_FIX)
    async def apply_fix(params: types.ExecuteCommandParams) -> None:
        """Applies the code action in the first argument. This serves clients that accept only commands."""
        try:
            action = server.converter.structure((params.arguments or [])[0], types.CodeAction)
        except (LookupError, TypeError, ValueError, AttributeError):
            action = None
        if not (action and action.edit):
            raise UserError(f"`{_APPLY_FIX}` takes the argument that textDocument/codeAction gave it")
        await server.apply_edit(action.title, action.edit)


def _quick_fixes(file: OpenFile, params: types.CodeActionParams) -> list[types.CodeAction]:
    """Returns the fixes for the findings on the selected lines, starting with those under the cursor."""
    from circuit_ls.ide.fixes.fixes import fixes_for

    lines, first, last = file.lines(), params.range.start, params.range.end
    start, end, cursor = lines.offset(first.line, 0), lines.offset(last.line, len(lines.text)), file.offset(first)
    nearby = [each for each in file.findings() if each.place.start <= end and start <= each.place.end]
    nearby.sort(key=lambda each: not each.place.start <= cursor <= each.place.end)
    return [
        types.CodeAction(
            title=fix.title,
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[each for each in params.context.diagnostics if _is_among(file, each, fixed)] or None,
            is_preferred=fix.is_preferred,
            edit=file.workspace_edit(fix.changes),
        )
        for fix, fixed in fixes_for(file.project, nearby[:_MAX_FINDINGS])
    ]


def _recipe_drafts(file: OpenFile) -> Iterator[types.CodeAction]:
    from circuit_ls.model.catalog import checkpoints_without_recipe

    for checkpoint in checkpoints_without_recipe(file.project):
        title = f"Draft a recipe for {checkpoint}"
        options = {"uri": file.checkout.root_uri, "checkpoint": checkpoint, "apply": True}
        command = types.Command(title, "circuit.draftRecipe", arguments=[options])
        yield types.CodeAction(title, types.CodeActionKind.Refactor, command=command)


def _is_among(file: OpenFile, diagnostic: types.Diagnostic, findings: list[Finding]) -> bool:
    return any(each.code == diagnostic.code and file.range(*each.place[1:]) == diagnostic.range for each in findings)
