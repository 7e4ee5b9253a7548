"""This module defines the errors that say why a plan cannot be made."""

from collections.abc import Sequence

from circuit_ls.errors import Message, Position, RefusedError, UserError
from circuit_ls.model.precision import Formats
from circuit_ls.project.places import FindingsError


class PlanError(RefusedError):
    """The planner names what causes the error, and the deployment then adds the plan's name and the places."""

    def __init__(
        self,
        cause: str,
        rule: str | None = None,
        in_settings: bool = False,
        param: tuple[str, str] | None = None,
        formats: Formats | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.rule = rule  # This is the id of the rule that causes the error, if one does.
        self.in_settings = in_settings  # This is true if another setting of the model may remove the error.
        self.param = param  # This is the family and the name of a parameter that has no value.
        self.formats = formats  # This is a weight and an activation that no instruction multiplies.
        self.plan_name = ""
        self.places: Sequence[str] = ()

    def __str__(self) -> str:
        message = f"{self.plan_name}: {self.cause}" if self.plan_name else self.cause
        return f"{message} (see {' and '.join(self.places)})" if self.places else message

    @property
    def positions(self) -> tuple[Position, ...]:
        return Message(self.cause, *self.places).positions


class BlockedError(FindingsError):
    """The registries that a plan reads have errors."""


def cause_of(error: UserError) -> str:
    """Returns the message without the plan's name and places, so that plans which fail alike can be grouped."""
    return error.cause if isinstance(error, PlanError) else str(error)
