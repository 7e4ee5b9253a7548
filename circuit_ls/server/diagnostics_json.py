"""This module converts findings to plain JSON values, because lsprotocol would take longer than the checks do."""

from collections.abc import Iterable

from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.server.checkout import Checkout
from circuit_ls.syntax.lines import Encoding, LineIndex

Json = dict[str, object]

_SEVERITIES = {"error": 1, "warning": 2, "info": 3, "hint": 4}


def publication_json(uri: str, version: int | None, diagnostics: list[Json]) -> Json:
    document: Json = {"uri": uri} if version is None else {"uri": uri, "version": version}
    return {"method": "textDocument/publishDiagnostics", "params": document | {"diagnostics": diagnostics}}


def diagnostics_json(checkout: Checkout, findings: Iterable[Finding], encoding: Encoding) -> list[Json]:
    indexes: dict[str, LineIndex] = {}

    def range_of(place: Place) -> Json:
        path, start, end = place
        lines = indexes.get(path) or indexes.setdefault(path, checkout.lines_of(path))
        line, column, end_line, end_column = lines.range(start, end, encoding)
        return {"start": {"line": line, "character": column}, "end": {"line": end_line, "character": end_column}}

    def diagnostic_of(finding: Finding) -> Json:
        fields: Json = {
            "range": range_of(finding.place),
            "severity": _SEVERITIES[finding.severity],
            "code": finding.code,
            "source": "circuit-ls",
            "message": finding.message,
        }
        if finding.related:
            fields["relatedInformation"] = [
                {"location": {"uri": checkout.uri_of(place.path), "range": range_of(place)}, "message": message}
                for place, message in finding.related
            ]
        return fields

    return list(map(diagnostic_of, findings))
