"""These are short ways to get a deployment, or a plan of one."""

from circuit_ls.model.loading import load_model
from circuit_ls.planner.choice import choose
from circuit_ls.planner.deployment import deploy, offline
from circuit_ls.planner.fusion.verdicts import verdict
from circuit_ls.planner.report import report_of


def chosen(project, *names):
    return deploy(project, *choose(project, *names))


def chosen_report(project, *names):
    return report_of(chosen(project, *names))


def deployed(project, checkpoint, device, precision=None):
    """With no device, a recipe is planned offline."""
    model = load_model(project, checkpoint, precision)
    return deploy(project, model, device) if device else offline(project, model)


def verdicts(plan):
    return {rule.id: verdict(rule, plan) for rule in plan.selection.rules}
