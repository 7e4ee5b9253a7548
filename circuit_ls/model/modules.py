"""This module lists the checkpoint's modules that a model's nodes bind, without building its graph."""

import re
from collections.abc import Iterable
from functools import cached_property

from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.wording import Suggestion, near_miss
from circuit_ls.model.builder import Blueprint
from circuit_ls.model.node_values import binding_of, first_expert
from circuit_ls.model.sequence import Placement, block_sequence
from circuit_ls.project.discovery import glob_matches


class Modules:
    """This class lists the module paths of a model. Expert 0 represents all experts."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self._placements = block_sequence(blueprint.circuit, blueprint.layer_kinds, dict(blueprint.dims))

    @cached_property
    def all(self) -> list[str]:
        return _bound(self._placements)

    @property
    def weights(self) -> list[str]:
        return _bound(self._placements, only_weights=True)

    @cached_property
    def words(self) -> list[str]:
        """Returns the parts of the modules' paths, except for the numbers of repeated layers."""
        distinct = {(each.template.name, each.layer is None and each.module): each for each in self._placements}
        return sorted({word for module in _bound(distinct.values()) for word in module.split(".")})

    def glob_meant(self, glob: str) -> Suggestion | None:
        """Returns the glob with one word corrected, if it matches a module only then."""
        for word in re.finditer(r"[A-Za-z_]\w*", glob):
            if word[0] in self.words or word[0] in self._words_of_every_block:
                continue
            if meant := near_miss(word[0], self.words):
                corrected = meant.within(glob[: word.start()], glob[word.end() :])
                if self._has_match(corrected) and not self._has_match(glob):
                    return corrected
        return None

    @cached_property
    def _words_of_every_block(self) -> set[str]:
        """Returns the words of every block's modules, as a block that this model switches off may serve another."""
        nodes = (node for template in self.blueprint.circuit.templates.values() for node in template.nodes)
        return {word for node in nodes for path in node.binding for word in path.split(".")}

    def _has_match(self, glob: str) -> bool:
        return any(glob_matches(glob, module) for module in self.all)


def _bound(placements: Iterable[Placement], only_weights: bool = False) -> list[str]:
    paths = (
        path
        for placement in placements
        for node in placement.template.nodes
        if node.binding and not (only_weights and (node.unquantized or not OPS[node.op].has_weight))
        for path in binding_of(node, placement)
    )
    return list(dict.fromkeys(map(first_expert, paths)))
