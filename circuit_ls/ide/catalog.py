"""Lists every diagnostic code. A code enters `CODES` when its module is imported, and some are imported on demand."""

from collections.abc import Mapping

from circuit_ls.formats.schema.findings import CODES, Code
from circuit_ls.project.findings import import_checks


def all_codes() -> Mapping[str, Code]:
    import circuit_ls.ide.plans.codes
    import circuit_ls.model.checks  # noqa: F401

    import_checks()
    return CODES
