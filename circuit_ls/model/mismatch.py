"""This module defines the error for a model that does not suit its circuit."""

from typing import Literal

from circuit_ls.errors import RefusedError
from circuit_ls.formats.schema.key_paths import KeyPath

Aspect = Literal["dims", "layer_kinds", "precision", "settings", "circuit"]


class ModelMismatchError(RefusedError):
    """This error says why a model does not suit its circuit. The caller places it where the model is written.

    `names` are the dims, modules or settings concerned, and `at` is the part of the circuit that needs them. With the
    aspect `circuit`, the mistake is at `at` itself.
    """

    def __init__(self, aspect: Aspect, message: str, *names: str, at: KeyPath | None = None) -> None:
        super().__init__(message)
        self.aspect = aspect
        self.names = names
        self.at = at
