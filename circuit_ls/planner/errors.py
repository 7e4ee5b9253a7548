"""Why there is no plan."""

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.model.precision import Formats
from circuit_ls.project.places import FaultError


class PlanError(RefusedError):
    """`rule` is the id of the rule at fault, if there is one. With `in_settings`, the model's settings may be.

    `param` is the family id and the name of a parameter at fault, and `formats` a pair that cannot be multiplied.

    `cause` is the message without the model, device, run and places, so that plans which fail alike can be grouped.
    """

    def __init__(
        self,
        message: str,
        rule: str | None = None,
        in_settings: bool = False,
        cause: str = "",
        param: tuple[str, str] | None = None,
        formats: Formats | None = None,
    ) -> None:
        super().__init__(message)
        self.rule = rule
        self.in_settings = in_settings
        self.cause = cause or message
        self.param = param
        self.formats = formats


class BlockedError(FaultError):
    """The registries that a plan reads have errors."""


def cause_of(error: UserError) -> str:
    """Lets plans that fail alike be told as one."""
    return error.cause if isinstance(error, PlanError) else str(error)
