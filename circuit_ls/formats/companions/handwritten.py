"""This module describes FUSED_HANDWRITTEN.toml, which lists the fused kernels that come from no template."""

from circuit_ls.formats.layout import handwritten_path
from circuit_ls.formats.schema.document import Format
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.types import ListOf
from circuit_ls.formats.terms import KernelId

HANDWRITTEN = Format(
    handwritten_path("*"),
    TableShape(
        "FUSED_HANDWRITTEN.toml",
        [Key("handwritten", ListOf(KernelId()), "Fused kernels that are written by hand. The list may only shrink.")],
    ),
    {},
)
