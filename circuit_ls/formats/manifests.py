"""This module describes the keys of KERNEL.toml and MODEL.toml that decide what is compiled, and ignores the rest."""

from circuit_ls.formats.build_codes import build_code
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import TableShape, carried, optional
from circuit_ls.formats.schema.types import STR, STRING_MAP, STRINGS, MapOf
from circuit_ls.formats.schema.wording import quote

SOURCES_UNKNOWN_KEY = build_code(
    "sources-unknown-key", "`[sources]` has only the key `use`.", "uses = [", "use = [", file="KERNEL.toml"
)
SUPPORTED_QUANTS = build_code(
    "model-supported-quants",
    "The quants of a model are its folders, and `[model]` may not list them in `supported_quants`.",
    'name = "tiny"\nsupported_quants = ["bf16"]',
    'name = "tiny"',
    file="MODEL.toml",
)
BAD_KERNEL_SOURCE = Code(
    "model-bad-kernel-source",
    "`kernel_source` is the name of another model's folder in the same class, not a path.",
    'name = "tiny"\nkernel_source = "../base/tiny"',
    'name = "tiny"',
    file="MODEL.toml",
)

_SOURCES = TableShape(
    "`[sources]`",
    [optional("use", STRINGS, "Files that the layer compiles besides its own, by paths from the class's folder.")],
    unknown=SOURCES_UNKNOWN_KEY,
)
_KERNEL = TableShape(
    "KERNEL.toml",
    [
        optional("sources", _SOURCES, "Files that the layer takes from other folders."),
        optional("modules", STRING_MAP, "The name of a module, by its file's stem. The latest layer wins."),
        optional("shadow", STRING_MAP, "Why a source or header hides one of an earlier layer, by its file's stem."),
        *carried("build shadow_exempt", "A table for the engine's build, which circuit-ls does not read."),
    ],
    is_open=True,
)
_MODEL = TableShape(
    "`[model]`",
    [
        optional("kernel_source", STR, "Another model's folder, from which this one takes its leaf layers."),
        *carried("match_names", "Parts of a checkpoint's id, which decide between models of the same type."),
    ],
    is_open=True,
)


@_MODEL.also
def _leaves_the_quants_to_the_folders(model: View) -> None:
    message = "the engine's build refuses `supported_quants`; the quants of a model are its folders"
    model.stray(SUPPORTED_QUANTS, "supported_quants", message)


@_MODEL.also
def _kernel_source_is_a_folder_name(model: View) -> None:
    source = model.get("kernel_source")
    if source is not None and ("/" in source or not source.strip(".")):
        message = f"`kernel_source` must name a folder of the class, not {quote(source)}"
        model.on_value(BAD_KERNEL_SOURCE, "kernel_source", message)


# The build reads these files with code of its own, so the planner's source says nothing of their keys.
COMMON_MANIFEST, LEAF_MANIFEST = (
    Format(f"kernels/*/{folder}/KERNEL.toml", _KERNEL, {"sources": dict, "modules": dict, "shadow": dict}, loaders=())
    for folder in ("common", "*/*")
)
MODEL_MANIFEST = Format(
    "kernels/*/*/MODEL.toml",
    TableShape(
        "MODEL.toml",
        [
            optional("model", _MODEL, "What the model is called, and where its kernels are."),
            optional("expected_absent", MapOf(STRING_MAP), "Why the model lacks a kernel, by module and function."),
            *carried("model_types", "The `model_type` and `hidden_size` of the checkpoints that the folder serves."),
        ],
        is_open=True,
    ),
    {"model": dict, "expected_absent": dict},
    loaders=(),
)
MANIFESTS = (COMMON_MANIFEST, LEAF_MANIFEST, MODEL_MANIFEST)
