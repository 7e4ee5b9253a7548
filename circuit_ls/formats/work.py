"""This module defines the inputs and the results of an op's cost formula."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Batch(NamedTuple):
    """A batch is what one pass over a node processes."""

    rows: int
    sequences: int
    context: int  # This is the number of tokens in each sequence's cache.


class Work(NamedTuple):
    """This record holds the bytes that one pass moves, by kind of data, and its FLOPs."""

    weights: float = 0
    cache: float = 0
    state: float = 0
    edges: float = 0
    flops: float = 0

    @property
    def bytes(self) -> float:
        return self.weights + self.cache + self.state + self.edges


class Footprint(NamedTuple):
    """A footprint is the number of bytes that a node keeps in memory, by kind of data."""

    weights: int = 0
    step_weights: int = 0  # This is the part of the weights that a step of one row reads.
    kv_per_token: int = 0
    state_per_sequence: int = 0
    window: int | None = None  # The node needs at most this many tokens cached, but the engine charges for all.


class StateSize(NamedTuple):
    """This is the size of one token in a cache, or of one sequence's recurrent state."""

    elements: int
    bytes: int


class Sizes(Protocol):
    """This is a cost formula's view of one node. Asking for what the node lacks raises an error that names it."""

    @property
    def params(self) -> Mapping[str, str]: ...

    @property
    def role(self) -> str | None: ...

    @property
    def in_draft(self) -> bool: ...

    def dims(self, *names: str) -> tuple[int, ...]: ...

    def divisor(self, name: str) -> int:
        """Returns a dim, and refuses the model if it is 0."""

    def number(self, param: str) -> int: ...

    def word(self, param: str, *choices: str) -> str:
        """Returns a param that must be one of `choices`. With no choices, it may be any text."""

    def setting(self, key: str, *choices: str) -> str: ...

    def input_width(self) -> int:
        """Returns the width of the first input."""

    def output_width(self) -> int:
        """Returns the sum of the widths of the outputs."""

    def output_elements(self, rows: int) -> int: ...

    def weight_shape(self) -> tuple[int, int]: ...

    def weight_bytes(self) -> int: ...

    def states(self, access: str, required: bool = True) -> list[StateSize]:
        """Returns the sizes of the states that the node accesses in this way, in the order of their ids."""

    def named_state(self, param: str) -> StateSize:
        """Returns the size of the state that the op's `state_param` names, which may be an earlier layer's."""

    def require(self, condition: bool, reason: str, *dims: str) -> None: ...
