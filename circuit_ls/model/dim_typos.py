"""This module finds the misspelt dims of a recipe or a config map, so that the typo is underlined and not its whole
table.
"""

from collections.abc import Collection, Iterator

from circuit_ls.formats.circuits.circuits import Circuit
from circuit_ls.formats.schema.findings import Code, Finding, replacements_for
from circuit_ls.formats.schema.key_paths import KeyPath
from circuit_ls.formats.schema.wording import closest, did_you_mean, quote


def misspelt_dims(code: Code, table: KeyPath, circuit: Circuit, stated: Collection[str]) -> Iterator[Finding[KeyPath]]:
    """Yields a finding for each key that the circuit does not have, and that is near a dim which is not `stated`."""
    missing = [name for name in circuit.dims if name not in stated]
    for name in table.value if missing else ():
        if name not in circuit.dims and (meant := closest(name, missing)):
            missing.remove(meant)
            message = f"{circuit.at.path} has no dim {quote(name)}{did_you_mean(meant)}"
            yield table.key(name).finding(code, message, *replacements_for(meant))
