"""This module answers `textDocument/foldingRange`."""

from lsprotocol import types

from circuit_ls.server.core import Server


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_FOLDING_RANGE)
    def folding_range(params: types.FoldingRangeParams) -> list[types.FoldingRange] | None:
        from circuit_ls.ide.folds import folds_of

        file = server.checkouts.file(params.text_document.uri)
        if file is None:
            return None
        shows_labels = server.capability("text_document.folding_range.folding_range.collapsed_text")
        ranges = []
        for span, label, has_label_below in folds_of(file.project, file.path):
            first, last = map(file.lines().line_of, span)
            # An editor that cannot label a fold shows its first line, so the fold starts on the line of the id.
            if has_label_below and not shows_labels:
                first += 1
            if first < last:
                ranges.append(types.FoldingRange(first, last, collapsed_text=label))
        return ranges
