"""This module lists every kind of file that is read as a `Format`."""

from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.formats.companions.accuracy import ACCURACY
from circuit_ls.formats.companions.copies import COPIES
from circuit_ls.formats.companions.handwritten import HANDWRITTEN
from circuit_ls.formats.companions.measurements import MEASUREMENTS
from circuit_ls.formats.companions.pairs import PAIRS
from circuit_ls.formats.config import CONFIG
from circuit_ls.formats.devices import DEVICES
from circuit_ls.formats.families.file import FAMILIES
from circuit_ls.formats.fusions.file import FUSIONS
from circuit_ls.formats.hardware import HARDWARE
from circuit_ls.formats.layout import AUDIT_PATH
from circuit_ls.formats.manifests import MANIFESTS
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.traces import TRACE

# A path gets the first format that claims it, so the order matters.
FORMATS = (
    DEVICES,
    FUSIONS,
    FAMILIES,
    HARDWARE,
    CONFIG,
    HANDWRITTEN,
    ACCURACY,
    PAIRS,
    COPIES,
    MEASUREMENTS,
    TRACE,
    *CIRCUIT_FORMATS,
    *MANIFESTS,
)

# These files are checked although they are not TOML.
TEXT_PATHS = (AUDIT_PATH,)

# These files are recognised by name, so they are checked alone even where the engine would not look for them.
REGISTRIES = {each.file_name: each for each in (DEVICES, FUSIONS, FAMILIES, HARDWARE)}


def format_of(path: str) -> Format | None:
    return REGISTRIES.get(path.rpartition("/")[2]) or next((each for each in FORMATS if each.claims(path)), None)
