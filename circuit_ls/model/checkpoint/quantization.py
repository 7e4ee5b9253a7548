"""This module says which modules of a checkpoint are quantized, and how. `dialects.py` builds its records."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from circuit_ls.model.checkpoint.matching import Pattern, PatternSet

_EXPERT = re.compile(r"[0-9]+\.")


class Operand(NamedTuple):
    type: str  # This is `float` or `int`.
    bits: int
    granularity: str  # This is the block's `strategy`, or `unstated`.
    sizes: tuple[int, ...] = ()  # These are the sizes of the group or the block.
    # Where the engine reads something else, this is what the exporter means: `tensor`, or `microscaled` for MX formats.
    meant: str | None = None

    def is_float(self, bits: int) -> bool:
        return (self.type, self.bits) == ("float", bits)

    def __str__(self) -> str:
        return f"{self.bits}-bit {self.type} (strategy: {self.meant or self.granularity})"


class Scheme(NamedTuple):
    weight: Operand
    activation: Operand | None  # None means 16-bit activations.


@dataclass(frozen=True)
class Quantization:
    rules: tuple[tuple[Pattern, Scheme], ...] = ()
    ignored: tuple[Pattern, ...] = ()
    # Each pair is a module and the algorithm that the block gives it.
    unknown_algorithms: tuple[tuple[str, str], ...] = ()
    base: Quantization | None = None  # The base decides for the modules that this one ignores.

    def __hash__(self) -> int:
        return hash((len(self.rules), len(self.ignored)))

    @cached_property
    def targets(self) -> PatternSet:
        return PatternSet([target for target, _ in self.rules])

    @cached_property
    def ignore_list(self) -> PatternSet:
        return PatternSet(self.ignored)

    def scheme(self, module: str) -> Scheme | None:
        """Returns a module's scheme, or None if it stays unquantized."""
        for path in names_of(module):
            if self.ignore_list.best(path) is not None:
                return self.base.scheme(module) if self.base else None
            if (index := self.targets.best(path)) is not None:
                return self.rules[index][1]
        return None

    def unknown_algorithm(self, module: str) -> str | None:
        names = names_of(module)
        return next((algorithm for path, algorithm in self.unknown_algorithms if path in names), None)


def names_of(module: str) -> tuple[str, ...]:
    """Returns the names to look a module up by. An expert that nothing names falls back to `<parent>.experts`."""
    parent, _, rest = module.rpartition(".experts.")
    return (module, f"{parent}.experts") if parent and _EXPERT.match(rest) else (module,)
