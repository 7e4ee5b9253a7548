"""This module chooses the placeholder values that fixes and snippets write where the user has yet to decide.

The placeholder for prose is `TODO`. For a figure it is 0, which the checks underline if a plan would depend on it.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from circuit_ls.formats.devices import DEVICE, PEAK_PAIRS
from circuit_ls.formats.families.family import FAMILY
from circuit_ls.formats.layout import class_of, families_path
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document
from circuit_ls.formats.schema.shapes import Key, TableShape
from circuit_ls.formats.schema.symbols import SymbolKind
from circuit_ls.formats.schema.types import BOOL, Either, ListOf, MapOf, Number, RangeType, Type, Word
from circuit_ls.formats.terms import VERSION, KernelId, base_of
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
from circuit_ls.ide.described import is_defining, word_type
from circuit_ls.ide.owners import owners_for
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.writing import HeadedTable

TODO = "TODO"
_ANY_KERNEL, _ANY_WORD = "module::func", "n"
PLACEHOLDERS = (TODO, _ANY_KERNEL, _ANY_WORD)
# These keys start from this word, because the first of their vocabulary is unusual or would need more keys.
_USUAL_WORDS = {"op": "rms_norm", "compute": "cuda_core", "kind": "backlog", "scale": "none", "combine": "none"}
_SUMMING_STEPS = ("accumulate", "compute", "scores", "softmax", "score", "scatter", "reduce")
_USUAL_VALUES = {
    "priority": 10,
    "min_rows": 1,
    "stages": 1,
    "guard": [],
    "native_mma": {"bf16_bf16": True},
    "usable_fraction": 0.9,
    "defaults": dict.fromkeys(CLASS_DEFAULTS, False),
}
_OPERANDS = {"fp8": "e4m3", "nvfp4": "e2m1", "mxfp4": "e2m1", "f32": "f32"}


class Pick(str):
    """A pick is a word that remembers its vocabulary, so that a snippet can offer the alternatives."""

    words: Mapping[str, str]


class Drafter:
    """A drafter makes placeholder values for one file.

    The caller passes the values that the context already decides in `known`, by key, and in `names`, by symbol kind.
    """

    def __init__(
        self,
        project: Project,
        document: Document,
        known: Mapping[str, Any] | None = None,
        names: Mapping[SymbolKind, str] | None = None,
    ) -> None:
        self.project = project
        self.document = document
        self.known = {**_USUAL_VALUES, **(known or {})}
        self.names = names or {}

    def table(self, shape: TableShape, names: Iterable[str] | None = None) -> dict[Any, Any]:
        """Drafts a table with the named keys, or by default with those that are required or have an example."""
        usual = (key for key in shape.keys.values() if key.required or key.example is not None)
        return {key.name: self.of_key(key) for key in (usual if names is None else map(shape.keys.__getitem__, names))}

    def of_key(self, key: Key) -> Any:
        word = word_type(key.type)
        is_known = key.name in self.known or (word.symbol in self.names and not is_defining(word))
        return self.value(key.name, key.type) if is_known or key.example is None else key.example

    def value(self, key: str, type_: Type) -> Any:
        if key in self.known:
            return self.known[key]
        if isinstance(type_, Either):
            return self.value(key, type_.options[0])
        if isinstance(type_, TableShape):
            return self.table(type_)
        if isinstance(type_, ListOf):
            is_needed = type_.empty or key in ("in", "out") or isinstance(type_.item, TableShape | KernelId)
            return [self.value(key, type_.item)] if is_needed else []
        if isinstance(type_, MapOf):
            return {}
        if type_.symbol and type_.symbol in self.names and not is_defining(type_):
            return self.names[type_.symbol]
        return self._class(key) if type_.symbol == "class" else _scalar(key, type_)

    def _class(self, key: str) -> str:
        own = class_of(self.document.path)
        if key != "inherits":
            return own or next(iter(self.project.classes), TODO)
        bases = (name for name in self.project.classes if own not in self.project.planning_chain(name))
        return next((name for name in bases if self.project.exists(families_path(name))), TODO)

    def family(self, stated: Mapping[str, Any], pipelines: Mapping[str, Any]) -> HeadedTable:
        """Drafts a family with the required keys, and with those that most families in this file have."""
        families = [item.view for _, item in self.document.items("family")]
        draft = HeadedTable()
        for name, key in FAMILY.keys.items():
            is_usual = key.by_majority and 2 * sum(family.has(name) for family in families) >= len(families)
            if name == "pipeline":
                draft.update({(name, op): entry for op, entry in pipelines.items() if is_usual})
            elif name in stated:
                draft[name] = stated[name]
            elif key.required or is_usual or name == "kernels":
                draft[name] = self.value(name, key.type)
        draft["point"] = [HeadedTable(point) for point in draft["point"]]
        return draft

    def device(self) -> dict[Any, Any]:
        """Drafts a device. Its class, architecture and instructions come from the device with the most native MMAs."""
        draft = self.table(DEVICE)
        others = [item.view for _, item in self.document.items("device") if item.model]
        if model := max(others, key=lambda view: sum((view.get("native_mma") or {}).values()), default=None):
            draft |= {key: model.get(key) or draft[key] for key in ("class", "arch", "mma_family", "native_mma")}
        native = {**dict.fromkeys(PEAK_PAIRS.values(), False), **draft["native_mma"]}
        # A peak of 0 would say that the instruction is absent, so `inf` is the placeholder. The checks underline it.
        peaks = draft["peak_tflops"] | {peak: math.inf if native[pair] else 0 for peak, pair in PEAK_PAIRS.items()}
        return draft | {"peak_tflops": HeadedTable(peaks), "native_mma": HeadedTable(draft["native_mma"] | native)}

    def pipeline(self, op: str, element: View | None = None) -> dict[str, Any]:
        """Drafts an op's pipeline with the usual precisions, except where the pattern element states others."""
        steps = steps_of(base_of(op)) or ()
        stated = {key: element.get(key) for key in ("input", "weight", "writes", "format", "steps")} if element else {}
        inputs, outputs = (["bf16"], ["bf16"]) if "act" in steps else self._ends_of(op)
        inputs[:1] = [stated["input"]] if stated.get("input") else inputs[:1]
        outputs = [stated.get("writes") or stated.get("format") or each for each in outputs]
        own = stated.get("steps") or {}
        act, weight = own.get("act") or next(iter(inputs), "bf16"), stated.get("weight") or "bf16"
        operand = _OPERANDS.get(act.partition("/")[0], "bf16")
        usual = {
            **dict.fromkeys(("gather", "move", "compare", "act"), act),
            "weight": f"{weight}->{operand}",
            "mma": f"{operand}*{operand}",
            "scale": "f32" if "/" in act + weight else "none",
            "combine": "none",
            "cache": "bf16",
        }
        return {"in": inputs, **{step: own.get(step) or usual.get(step, "f32") for step in steps}, "out": outputs}

    def _ends_of(self, op: str) -> tuple[list[str], list[str]]:
        """Returns the op's input and output formats from another family, or else the usual number of `bf16` ones."""
        for manifest in owners_for(self.project, self.document).manifests:
            for family in manifest.models("family"):
                entry = (family.pipeline or {}).get(op)
                if entry and not any("{" in each for each in (*entry.inputs, *entry.outputs)):
                    return list(entry.inputs), list(entry.outputs)
        inputs, outputs = OPS[base_of(op)].arity if base_of(op) in OPS else (1, 1)
        return ["bf16"] * inputs, ["bf16"] * outputs


def steps_of(op: str) -> tuple[str, ...] | None:
    return OPS[op].steps if op in OPS else None


def _scalar(key: str, type_: Type) -> Any:
    if isinstance(type_, RangeType):
        return [1, 1]
    if isinstance(type_, Number):
        return int(type_ is VERSION)
    if isinstance(type_, Word) and type_.words:
        choices = (_USUAL_WORDS.get(key), "f32" if key in _SUMMING_STEPS else None, *type_.words)
        pick = Pick(next(word for word in choices if word in type_.words))
        pick.words = type_.words
        return pick
    if isinstance(type_, Word):
        return _ANY_WORD
    return False if type_ is BOOL else _ANY_KERNEL if isinstance(type_, KernelId) else TODO
