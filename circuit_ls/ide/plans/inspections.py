"""Makes one plan, and keeps what the lenses and findings need of it."""

from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.planner.errors import BlockedError, PlanError, cause_of
from circuit_ls.planner.model_planner import ModelPlanner
from circuit_ls.planner.planner import Planner
from circuit_ls.planner.results import Audit, MissingSetting, Refusal
from circuit_ls.planner.runs import Job


class Inspection(NamedTuple):
    """What one plan shows, or why there is none."""

    job: Job
    class_name: str
    planning: ModelPlanner | None = None  # None if there is no plan
    refusals: tuple[Refusal, ...] = ()
    audit: Audit | None = None
    fault: str | None = None
    faulty_rule: str | None = None
    missing_settings: tuple[MissingSetting, ...] = ()
    is_blocked: bool = False  # the fault is an error that has a finding of its own


def inspect(planner: Planner, job: Job) -> Inspection:
    devices = (device.class_name for device in planner.project.devices if device.id == job.device)
    class_name = next(devices, "") if job.device else planner.model(job.model).target.class_name or ""
    try:
        planning = planner.planning_of(job)
        refusals = tuple(refusal for planned in planning.plans(job.run) for refusal in planned.plan.fusion.refusals)
        audit, missing = planning.audit(job.run), planning.missing_settings(job.run)
        return Inspection(job, class_name, planning, refusals, audit, missing_settings=missing)
    except UserError as error:
        rule = error.rule if isinstance(error, PlanError) else None
        return Inspection(
            job, class_name, fault=cause_of(error), faulty_rule=rule, is_blocked=isinstance(error, BlockedError)
        )
