"""This module assesses one model on several devices, at several degrees and under several loads."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from circuit_ls.errors import RefusedError, UserError
from circuit_ls.formats.schema.wording import closest, did_you_mean, listed, quote
from circuit_ls.model.graph import DRAFT
from circuit_ls.model.model import Model
from circuit_ls.model.node_sizes import cost_mismatch
from circuit_ls.model.splits import why_degree_fails
from circuit_ls.planner.assessment import Assessment, Load, Requests, Speculation, assess
from circuit_ls.planner.deployment import Deployment, deploy
from circuit_ls.planner.errors import cause_of
from circuit_ls.project.snapshot import Project

_SPECULATION_HINT = "The model has a draft head: `--draft N --accepted A` estimates speculation."
_SWITCH = {"on", "off"}


class DeviceComparison(NamedTuple):
    model: Model
    requests: Requests | None
    speculation: Speculation | None
    rows: tuple[Assessment, ...]  # The rows are in order of device, degree and load.
    notes: tuple[str, ...]
    failures: tuple[str, ...]  # Each names the devices that have no rows, and says why.
    has_unknown_keys: bool  # The notes name those keys.
    missing_settings: tuple[str, ...]


def compare_devices(
    project: Project,
    model: Model,
    devices: Sequence[str],
    degrees: Sequence[int | None],
    loads: Sequence[Load],
    settings: Mapping[str, str] | None = None,
    advance: Callable[[], None] = lambda: None,
) -> DeviceComparison:
    """Assesses the model on each device. A degree of None means the recipe's own ranks.

    `settings` win over those of the model and of the class. `advance` is called after each device.
    """
    for given in filter(None, degrees):
        if reason := why_degree_fails(model, given):
            raise UserError(reason)
    rows, notes, failed, missing = list[Assessment](), list[str](), dict[str, list[str]](), list[str]()
    deployments = list[Deployment]()
    for device in devices:
        try:
            deployments.append(deploy(project, model, device))
            notes += deployments[-1].notes(())
            changed = deployments[-1].with_settings(settings or {})
            if settings and not model.no_estimate and (mismatch := cost_mismatch(model.graph, changed.settings)):
                raise UserError(str(mismatch))
            for split in map(changed.split_over, degrees):
                rows += [assess(split, load) for load in loads]
                notes += split.assumptions()
                missing += split.missing_setting_notes(rank.plan(loads[0].run) for rank in split.distinct_ranks)
        except RefusedError as error:
            failed.setdefault(cause_of(error), []).append(device)
        advance()
    if settings and deployments:
        notes += _checked_overrides(settings, deployments)
    if model.graph.section(DRAFT) and not loads[0].speculation:
        notes.append(_SPECULATION_HINT)
    return DeviceComparison(
        model=model,
        requests=loads[0].requests,
        speculation=loads[0].speculation,
        rows=tuple(rows),
        notes=tuple(dict.fromkeys(notes)),
        failures=tuple(f"{', '.join(dict.fromkeys(names))}: {cause}" for cause, names in failed.items()),
        has_unknown_keys=any(each.unknown_keys() for each in deployments),
        missing_settings=tuple(dict.fromkeys(missing)),
    )


def _checked_overrides(overrides: Mapping[str, str], deployments: Sequence[Deployment]) -> list[str]:
    """Refuses a misspelt setting, which would silently change nothing. Returns a note for each untested value."""
    known = defaultdict[str, set[str]](set)
    for settings in (each for deployment in deployments for each in _named_settings(deployment)):
        for key, value in settings.items():
            known[key].add(value)
    notes = []
    for key, value in overrides.items():
        if key not in known:
            advice = did_you_mean(closest(key, known), f"the settings are {listed(sorted(known), 'and', most=40)}")
            raise UserError(f"the model has no setting {quote(key)}, and no rule tests one{advice}")
        values = sorted(known[key] | _SWITCH if known[key] & _SWITCH else known[key])
        if value not in values:
            notes.append(f"No rule tests for {quote(f'{key}={value}')}; the values in use are {listed(values, 'and')}.")
    return notes


def _named_settings(deployment: Deployment) -> Iterator[Mapping[str, str]]:
    yield deployment.settings
    yield from (rule.when for rule in deployment.rules)
    yield from (table for route in deployment.routes for table in (route.when, route.plans_as))
    yield from (path.unless for path in deployment.kernels.legacy_paths)
