"""This module converts findings to the protocol's JSON, because lsprotocol would take longer than the checks do."""

import json
from collections.abc import Iterable
from functools import lru_cache

from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.server.checkout import Checkout
from circuit_ls.syntax.lines import Encoding, LineIndex

NO_DIAGNOSTICS = "[]"
_SEVERITIES = {"error": 1, "warning": 2, "info": 3, "hint": 4}


def publication_json(uri: str, version: int | None, diagnostics: str) -> str:
    document = _members({"uri": uri} if version is None else {"uri": uri, "version": version})
    params = f'{{{document},"diagnostics":{diagnostics}}}'
    return f'{{"jsonrpc":"2.0","method":"textDocument/publishDiagnostics","params":{params}}}'


def diagnostics_json(checkout: Checkout, findings: Iterable[Finding], encoding: Encoding) -> str:
    indexes: dict[str, LineIndex] = {}

    def range_of(place: Place) -> str:
        path, start, end = place
        lines = indexes.get(path) or indexes.setdefault(path, checkout.lines_of(path))
        line, column, end_line, end_column = lines.range(start, end, encoding)
        return (
            f'"range":{{"start":{{"line":{line},"character":{column}}},'
            f'"end":{{"line":{end_line},"character":{end_column}}}}}'
        )

    def related(finding: Finding) -> str:
        links = (
            f'{{"location":{{"uri":{json.dumps(checkout.uri_of(place.path))},{range_of(place)}}},'
            f'"message":{json.dumps(message)}}}'
            for place, message in finding.related
        )
        return f',"relatedInformation":[{",".join(links)}]'

    diagnostics = []
    for each in findings:
        wording = _wording(each.code, each.severity, each.message)
        diagnostics.append(f"{{{range_of(each.place)},{wording}{related(each) if each.related else ''}}}")
    return f"[{','.join(diagnostics)}]"


@lru_cache(maxsize=4096)
def _wording(code: str, severity: str, message: str) -> str:
    return _members({"severity": _SEVERITIES[severity], "code": code, "source": "circuit-ls", "message": message})


def _members(fields: dict[str, object]) -> str:
    return json.dumps(fields)[1:-1]
