"""This module defines the commands that plan. docs/protocol.md has their options and results."""

from typing import Any

from lsprotocol import types

from circuit_ls.errors import UserError
from circuit_ls.formats.layout import DEVICES_PATH
from circuit_ls.formats.schema.wording import quote
from circuit_ls.server.checkout import Checkout
from circuit_ls.server.core import Server
from circuit_ls.server.planning.drafts import present_draft
from circuit_ls.server.planning.options import Options, options_from
from circuit_ls.server.planning.pages import PagePresenter, ids_json
from circuit_ls.server.planning.planners import Planners
from circuit_ls.server.planning.progress import progress

Json = dict[str, Any]


def register(server: Server, planners: Planners) -> None:
    presenter = PagePresenter(server)

    @server.command("circuit.report")
    async def report(params: types.ExecuteCommandParams) -> Json:
        checkout, options = _arguments(server, params)
        buffers = checkout.buffers
        async with progress(server, "Planning", params.work_done_token) as advance:
            page = await planners.of(checkout).report(options.target, options.page, advance)
        result = presenter.present(checkout, buffers, page, options.show) | {
            "checkpoint": page.target.checkpoint,
            "hardware": page.target.hardware,
            "modelTitle": page.title,
            "missing": ids_json(page.missing),
            "concurrency": options.page.concurrency,
            "context": options.page.context,
            "gaps": [{"site": site, "op": op} for site, op in page.gaps],
        }
        if page.html is not None:
            result |= {"html": page.html, "htmlUri": page.html_path and page.html_path.as_uri()}
        return result

    @server.command("circuit.impact")
    async def impact(params: types.ExecuteCommandParams) -> Json:
        checkout, options = _arguments(server, params)
        buffers = checkout.buffers
        async with progress(server, "Comparing plans", params.work_done_token) as advance:
            page = await planners.of(checkout).impact(options.base, options.page, advance)
        return presenter.present(checkout, buffers, page, options.show)

    @server.command("circuit.targets")
    async def targets(params: types.ExecuteCommandParams) -> Json:
        checkout, _ = _arguments(server, params)
        found = await planners.of(checkout).targets()
        return {
            "checkpoints": list(found.checkpoints),
            "devices": list(found.devices),
            "draftable": list(found.draftable),
            "root": checkout.root_uri,
            "checkpoint": found.current.checkpoint,
            "hardware": found.current.hardware,
            "modelTitle": found.title,
            "missing": ids_json(found.missing),
        }

    @server.command("circuit.select")
    async def select(params: types.ExecuteCommandParams) -> Json:
        checkout, options = _arguments(server, params)
        await planners.of(checkout).select(options.target, options.remembered)
        return await targets(params)

    @server.command("circuit.locate")
    async def locate(params: types.ExecuteCommandParams) -> types.Location | None:
        from circuit_ls.ide.plans.anchors import definitions

        checkout, options = _arguments(server, params)
        if options.kind is None or options.name is None:
            raise UserError("`circuit.locate` needs a `kind` and a `name`")
        name = options.kind, options.name
        place = definitions(checkout.project, [name], options.hardware).get(name)
        return place and server.checkouts.file_in(checkout, place.path).location(place)

    @server.command("circuit.kernels")
    async def kernels(params: types.ExecuteCommandParams) -> list[Json]:
        from circuit_ls.ide.kernel_choices import kernel_choices

        checkout, options = _arguments(server, params)
        choices = kernel_choices(checkout.project, options.hardware, options.op)
        return [{"kernel": each.kernel, "family": each.family, "runsOp": each.runs_op} for each in choices]

    @server.command("circuit.draftRule")
    async def draft_rule(params: types.ExecuteCommandParams) -> Json:
        checkout, options = _arguments(server, params)
        if options.site is None:
            raise UserError("`circuit.draftRule` needs a `site`")
        buffers, planner = checkout.buffers, planners.of(checkout)
        draft = await planner.draft_rule(options.target, options.site, options.kernel, options.concurrency)
        return await present_draft(server, checkout, buffers, draft, options.apply)

    @server.command("circuit.draftRecipe")
    async def draft_recipe(params: types.ExecuteCommandParams) -> Json:
        checkout, options = _arguments(server, params)
        if options.checkpoint is None:
            raise UserError("`circuit.draftRecipe` needs a `checkpoint`")
        buffers = checkout.buffers
        draft = await planners.of(checkout).draft_recipe(options.checkpoint)
        return await present_draft(server, checkout, buffers, draft, options.apply)


def _arguments(server: Server, params: types.ExecuteCommandParams) -> tuple[Checkout, Options]:
    options = options_from(params.arguments)
    checkout = server.checkouts.for_uri(options.uri)
    if checkout is None:
        place = f"at or above {quote(options.uri)}" if options.uri else "in the workspace"
        raise UserError(f"there is no project {place}: a project is a folder with {DEVICES_PATH}")
    return checkout, options
