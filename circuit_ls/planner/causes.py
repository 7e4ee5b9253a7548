"""Lets plans that fail alike be told as one."""

from circuit_ls.errors import UserError
from circuit_ls.planner.errors import PlanError


def cause_of(error: UserError) -> str:
    return error.cause if isinstance(error, PlanError) else str(error)
