"""This module makes the lens of each device, which gives the chosen model's overview there."""

from contextlib import suppress

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import counted
from circuit_ls.formats.token_counts import tokens_text
from circuit_ls.ide.plans.anchors import Anchor, device_anchor
from circuit_ls.ide.plans.stages import Stage
from circuit_ls.ide.plans.wording import REGISTRY_ERRORS, brief
from circuit_ls.model.model import Model
from circuit_ls.planner.assessment import Overview, overview_of
from circuit_ls.planner.deployment import deploy
from circuit_ls.planner.errors import BlockedError, cause_of
from circuit_ls.planner.preflight import device_ids
from circuit_ls.project.snapshot import Project
from circuit_ls.report.document import Block, Paragraph, paragraph, prose
from circuit_ls.report.figures import SERVING_MODES
from circuit_ls.report.markdown import render_blocks
from circuit_ls.report.sections.expected import capacity_text, speed_table
from circuit_ls.report.serving import deployment_title, first_blocker, label_of, overview_verdict, served_up_to


def devices_stage(project: Project, model: Model) -> Stage:
    titles, notes = dict[Anchor, str](), dict[Anchor, str]()
    for device in device_ids(project):
        with suppress(BlockedError):
            titles[device_anchor(device)], blocks = _described(project, model, device)
            notes[device_anchor(device)] = render_blocks(blocks)
    is_complete = len(titles) == len(device_ids(project))
    return Stage("devices", titles, notes, why_unplanned="" if is_complete else REGISTRY_ERRORS)


def _described(project: Project, model: Model, device: str) -> tuple[str, list[Block]]:
    try:
        deployment = deploy(project, model, device)
        overview = overview_of(deployment)
    except BlockedError:
        raise
    except UserError as error:
        reason = f"{model.title} cannot be planned: {cause_of(error)}."
        return f"cannot be planned: {brief(cause_of(error))}", [Paragraph(prose(reason))]
    verdict = Paragraph(prose(overview_verdict(overview)))
    return _title(overview), [paragraph(f"{deployment_title(deployment)}."), verdict, speed_table(overview.assessments)]


def _title(overview: Overview) -> str:
    """Returns a device's lens, which leads with a speed only if the engine can reach it."""
    one, most, blocker = overview.assessments[0], served_up_to(overview), first_blocker(overview)
    speed = f"{one.tokens_per_second:,.{0 if one.tokens_per_second >= 99.5 else 1}f} tok/s for one user"
    fit = f"{capacity_text(one.most_sequences)} sequences of {tokens_text(one.context)} fit"
    if blocker is None:
        return f"{speed} · serves every run · {fit}"
    if not most:
        return f"refused: {label_of(blocker)} · could reach {speed} · {fit}"
    at = f"above {counted(most, 'sequence')}" if blocker.run.mode in SERVING_MODES else f"in {blocker.run.mode}"
    return f"{speed} · refused {at} · {fit}"
