"""This module makes one plan, and keeps what the lenses and findings need of it."""

from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.planner.compare.plan_set import PlanSet
from circuit_ls.planner.deployment import Deployment
from circuit_ls.planner.errors import BlockedError, PlanError, cause_of
from circuit_ls.planner.fusion.audit import Audit
from circuit_ls.planner.fusion.group_checks import Refusal
from circuit_ls.planner.fusion.plan import Plan
from circuit_ls.planner.runs import Job


class Inspection(NamedTuple):
    """An inspection has one plan with its audit, or the reason why there is no plan."""

    job: Job
    class_name: str
    plan: Plan | None = None
    audit: Audit | None = None
    failure: str | None = None
    failing_rule: str | None = None
    is_blocked: bool = False  # This is true if an error that has a finding of its own stops the plan.

    @property
    def refusals(self) -> list[Refusal]:
        return [refusal for each in self.plan.with_arms for refusal in each.refusals] if self.plan else []


def inspect(plans: PlanSet, job: Job) -> Inspection:
    try:
        planned = plans.deployment(job)
        plan = planned.plan(job.run)
        return Inspection(
            job, planned.class_name, plan, planned.audit(plan) if isinstance(planned, Deployment) else None
        )
    except UserError as error:
        rule, is_blocked = error.rule if isinstance(error, PlanError) else None, isinstance(error, BlockedError)
        return Inspection(job, plans.class_of(job), failure=cause_of(error), failing_rule=rule, is_blocked=is_blocked)
