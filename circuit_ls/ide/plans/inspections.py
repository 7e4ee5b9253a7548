"""This module makes one plan, and keeps what the lenses and findings need of it."""

from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.model.model import Recipe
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
    served_recipe: Recipe | None = None  # Only the plans of a recipe's own deployment, on its own class, have one.

    @property
    def refusals(self) -> list[Refusal]:
        return [refusal for each in self.plan.with_arms for refusal in each.refusals] if self.plan else []


def inspect(plans: PlanSet, job: Job) -> Inspection:
    model, class_name = plans.models[job.model], plans.class_of(job)
    is_deployed = job.rank is not None or not (model.recipe and model.recipe.parallel)
    served = model.recipe if is_deployed and class_name == model.target.class_name else None
    try:
        planned = plans.deployment(job)
        plan = planned.plan(job.run)
        audit = planned.audit(plan) if isinstance(planned, Deployment) else None
        return Inspection(job, class_name, plan, audit, served_recipe=served)
    except UserError as error:
        rule, is_blocked = error.rule if isinstance(error, PlanError) else None, isinstance(error, BlockedError)
        return Inspection(job, class_name, None, None, cause_of(error), rule, is_blocked, served)
