"""Why there is no plan."""

from circuit_ls.errors import RefusedError


class PlanError(RefusedError):
    """`rule` is the id of the rule at fault, if there is one."""

    def __init__(self, message: str, rule: str | None = None) -> None:
        super().__init__(message, rule)
        self.message = message
        self.rule = rule

    def __str__(self) -> str:
        return self.message
