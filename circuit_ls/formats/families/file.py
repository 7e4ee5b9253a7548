"""This module describes the top level of KERNEL_FAMILIES.toml, and its legacy paths."""

from functools import partial

from circuit_ls.formats.circuits.names import CIRCUIT_NAME
from circuit_ls.formats.citations import LineCitation
from circuit_ls.formats.families.building_blocks import BUNDLE, REDUCTION
from circuit_ls.formats.families.family import FAMILY, family_from
from circuit_ls.formats.families.roofline import ROOFLINE, roofline_from
from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import LegacyPath, record
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.file_checks import declared, majority_keys, unique
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import STR, STRINGS, UINT, ListOf, Text
from circuit_ls.formats.terms import LAYER_KIND, MODE, SETTINGS, VERSION

_code = partial(Code, file="KERNEL_FAMILIES.toml")

FAMILY_DUPLICATE_ID = _code(
    "family-duplicate-id",
    "No two families of a file share an id. A class may reuse an inherited id, and so replaces that family.",
    'id = "embed"',
    'id = "norm"',
)
KERNEL_CLAIMED = _code(
    "family-kernel-claimed",
    "A kernel or emitter is listed once in a file, so that one family says how it runs.",
    'kernels = ["scan::step", "norm::rms"]',
    'kernels = ["scan::step"]',
)
LEGACY_EMPTY = _code(
    "legacy-empty",
    "A legacy path names the passes in which it loops, and quotes the line that it cites.",
    "per_sequence = []",
    'per_sequence = ["multi_seq"]',
)
REDUCTION_DUPLICATE_ID = _code(
    "reduction-duplicate-id", "No two reductions share an id.", 'id = "warp_sum"', 'id = "block_sum"'
)
REDUCTION_UNDECLARED = _code(
    "reduction-undeclared",
    "A family names only reductions of its own file. A point whose order is not yet written down says `undeclared`.",
    '"norm::rms" = "tree_sum"',
    '"norm::rms" = "warp_sum"',
)
BUNDLE_DUPLICATE_ID = _code("bundle-duplicate-id", "No two atom bundles share an id.", 'id = "tile16"', 'id = "tile64"')
BUNDLE_UNDECLARED = _code(
    "bundle-undeclared",
    "A point names only atom bundles of its own file.",
    'atoms = "tile8" }\nhow = "copy"',
    'atoms = "tile16" }\nhow = "copy"',
)

LEGACY_PATH = TableShape(
    "a legacy path",
    [
        Key("arch", CIRCUIT_NAME, "The circuit whose layers loop."),
        Key("layer_kind", LAYER_KIND, "The kind of layer that loops."),
        Key("per_sequence", ListOf(MODE, LEGACY_EMPTY), "The forward passes in which it runs once per sequence."),
        Key("sites", STRINGS, "The `block.node` sites that loop; all if empty."),
        Key("rows_above", UINT, "It loops only with more rows than this."),
        Key("cite", LineCitation(), "The loop in the engine's source, as `path:line`."),
        Key("holds", Text(LEGACY_EMPTY), "Text on the cited line, by which a stale citation is noticed."),
        Key("note", STR, "A remark."),
        optional("unless", SETTINGS, "It does not loop where the policy has all of these settings."),
    ],
)


@LEGACY_PATH.also
def _mention_sites(path: View) -> None:
    for site in path.items("sites"):
        start = len("draft.") if site.value.startswith("draft.") and site.value.count(".") > 1 else 0
        for kind, name in zip(("block", "node"), site.value[start:].split(".", 1), strict=False):
            if name and (span := path.checker.part_of(site, start, start + len(name))):
                path.checker.mention(kind, name, site, span)
            start += len(name) + 1


FAMILIES = Format(
    families_path("*"),
    TableShape(
        "KERNEL_FAMILIES.toml",
        [
            Key("schema", VERSION, "The version of this format: 1."),
            Key("hardware", Text(names="class"), "The class on which this file's figures were measured."),
            Key("roofline", ROOFLINE, "The rates that kernels reach on that class."),
            Key("family", ListOf(FAMILY), "A family: kernels that implement the same ops."),
            optional("legacy_path", ListOf(LEGACY_PATH), "Layers that the engine runs once per sequence, unbatched."),
            optional("reduction", ListOf(REDUCTION), "The order in which a sum is added up."),
            optional("atom_bundle", ListOf(BUNDLE), "A set of hardware instructions that kernels are built from."),
        ],
    ),
    {
        "roofline": roofline_from,
        "family": family_from,
        "legacy_path": partial(record, LegacyPath),
        "reduction": dict,
        "atom_bundle": dict,
    },
    (
        majority_keys("family", FAMILY),
        unique("family", FAMILY_DUPLICATE_ID, "an earlier family has the `id` {}; give this one its own"),
        unique("kernel", KERNEL_CLAIMED, "the kernel {} is already listed; it can be in `kernels` only once in a file"),
        unique(
            "emitter", KERNEL_CLAIMED, "the emitter {} is already listed; it can be in `emitters` only once in a file"
        ),
        unique("reduction", REDUCTION_DUPLICATE_ID, "an earlier reduction has the `id` {}; give this one its own"),
        unique("bundle", BUNDLE_DUPLICATE_ID, "an earlier atom bundle has the `id` {}; give this one its own"),
        declared("reduction", "reduction", REDUCTION_UNDECLARED, "{} is not the id of a `[[reduction]]` in this file"),
        declared("bundle", "atom_bundle", BUNDLE_UNDECLARED, "{} is not the id of an `[[atom_bundle]]` in this file"),
    ),
)
