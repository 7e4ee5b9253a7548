"""This module guesses from its name and value whether a config key that no map knows may change the model's sizes.

It errs toward yes: a needless refusal costs one line in a map, while a key that is passed over gives a wrong size.
"""

import re
from collections.abc import Iterator, Mapping, Set

_Path = tuple[str, ...]

# Keys with these words in their path are about another tower, positions, training, generation or launching.
_UNRELATED = frozenset(
    {"vision", "visual", "image", "video", "audio", "speech", "mm", "projector", "patch"}
    | {"rope", "mrope", "rotary", "position"}
    | {"eps", "epsilon", "dropout", "loss", "batch", "bias", "id", "repeat", "beam"}
    | {"tp", "ep", "pp", "dp", "world", "parallel"}
)
# A whole number is a size if its path names a part of a model or a measure.
_PARTS = frozenset(
    {"head", "kv", "query", "attention", "attn", "window", "layer", "block", "vocab", "embd", "embed", "embedding"}
    | {"hidden", "intermediate", "inner", "ff", "ffn", "mlp", "moe", "expert", "dense", "sparse"}
    | {"mamba", "ssm", "conv", "mtp", "hybrid", "loop", "indexer"}
)
_MEASURES = frozenset({"size", "dim", "dimension", "width", "depth", "rank", "group", "channel", "bit", "d"})
# A flag or a fraction affects sizes less often, so it counts only with these fewer words.
_SWITCHES = frozenset({"window", "moe", "expert", "mla", "kv", "k", "query", "shared", "gate", "gated", "glu", "tie"})
_FACTORS = frozenset({"ratio", "mult", "multiplier", "expand", "expansion", "factor"})
_WIDENED = frozenset({"ff", "ffn", "mlp", "hidden", "intermediate", "mamba", "ssm", "dim", "width"})
# These keys are read for the formats, whether or not the map has a rule for them.
_FORMAT_KEYS = frozenset({"quantization_config", "compression_config"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def stated_size(path: _Path, value: object, planned: Mapping[str, object]) -> tuple[_Path, object] | None:
    """Returns the path and the value of the first thing at or below the path that may be a size, or None.

    `planned` has the values that the plan uses, by config key. A key that only repeats one of them changes nothing.
    """
    return next(_sizes(path, value, planned), None)


def _sizes(path: _Path, value: object, planned: Mapping[str, object]) -> Iterator[tuple[_Path, object]]:
    words = _words(path)
    if value is None or not _FORMAT_KEYS.isdisjoint(path):
        return
    if not words.isdisjoint(_UNRELATED) or planned.get(path[-1]) == value:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _sizes((*path, key), item, planned)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from _sizes((*path, str(index)), item, planned)
    elif _is_size(words, value, contradicts=path[-1] in planned):
        yield path, value


def _words(path: _Path) -> set[str]:
    """Returns each word in lower case, as it is written and without a plural's `s`."""
    written = [word.lower() for word in _WORD.findall(" ".join(path))]
    return {*written, *(word.removesuffix("s") for word in written)}


def _is_size(words: Set[str], value: object, contradicts: bool) -> bool:
    """Returns true if the value may be a size. Zero, false and `[]` are none, unless they contradict the plan."""
    is_about_a_part = not words.isdisjoint(_PARTS)
    if isinstance(value, bool):
        return (value or contradicts) and not words.isdisjoint(_SWITCHES)
    if isinstance(value, str) and not value.isdecimal():
        return is_about_a_part and "pattern" in words
    if isinstance(value, float) and not (value.is_integer() and words & _MEASURES):
        return bool(words & _FACTORS and words & _WIDENED)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return is_about_a_part and (contradicts or len(set(value)) > 1)
    return bool(value or contradicts) and (is_about_a_part or not words.isdisjoint(_MEASURES))
