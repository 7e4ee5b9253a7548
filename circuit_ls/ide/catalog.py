"""This module lists every diagnostic code.

A code enters `CODES` when its module is imported, and some of those modules are otherwise imported only on demand.
"""

import importlib
from collections.abc import Mapping

from circuit_ls.formats.catalog import FORMATS
from circuit_ls.formats.schema.findings import CODES, Code
from circuit_ls.project.findings import import_checks


def all_codes() -> Mapping[str, Code]:
    for format_ in FORMATS:
        import_checks(format_)
    importlib.import_module("circuit_ls.ide.plans.codes")
    return CODES
