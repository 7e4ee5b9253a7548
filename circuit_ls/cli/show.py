"""This module implements `circuit-ls show`, which prints an entry with its hover and its lens."""

import argparse

from circuit_ls.cli.findings_output import locator
from circuit_ls.cli.lookup import NAME_HELP, add_lookup_arguments, open_for_lookup, print_answer, start_of
from circuit_ls.control_characters import on_one_line
from circuit_ls.ide.cursor_context import Mention
from circuit_ls.ide.hovers.hover import mention_card
from circuit_ls.ide.lookup import context_of, entry_text, look_up
from circuit_ls.ide.navigation import definitions_at
from circuit_ls.ide.plain_text import plain_text
from circuit_ls.project.snapshot import Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=NAME_HELP)
    parser.add_argument("--no-plans", action="store_true", help="leave out the lens, which takes planning")
    add_lookup_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    project, root = open_for_lookup(arguments.root)
    named, locate = look_up(project, arguments.name), locator(project, root)
    first, *others = named.mentions
    context, where = context_of(project, first), locate(first.place)[0]
    places = dict.fromkeys([*(each.place for each in others if each.is_definition), *definitions_at(context)])
    also = [locate(place)[0] for place in places if place != first.place]
    has_lens = named.kind in ("rule", "family", "device") and first.symbol.defines and not arguments.no_plans
    lens, note = _planned(project, first) if has_lens else (None, None)
    text, hover = (
        entry_text(project, first),
        plain_text("\n\n".join(filter(None, (mention_card(context, first), note)))),
    )
    data = {"name": named.name, "kind": named.kind, **start_of(where), "text": text, "hover": hover, "lens": lens}
    heading = [f"{named.kind} {named.name} at {where}", *(f"also defined at {each}" for each in also)]
    blocks = [
        "\n".join(map(on_one_line, heading)),
        text,
        hover,
        lens and f"Lens: {on_one_line(lens)}",
    ]
    lines = "\n\n".join(filter(None, blocks)).split("\n")
    print_answer(arguments, data | {"also_defined_at": list(map(start_of, also))}, lines)
    return 0


def _planned(project: Project, entry: Mention) -> tuple[str, str]:
    """Returns an entry's lens, and what its hover says about the plans."""
    from circuit_ls.cli.plan_findings import lens_stages
    from circuit_ls.ide.plans.anchors import Anchor
    from circuit_ls.ide.plans.stages import hover_note, lens_title

    anchor, stages = Anchor(entry.part.path, *entry.symbol[:2]), lens_stages(project, entry.symbol.kind)
    why_unplanned = next(filter(None, (stage.why_unplanned for stage in stages.values())), None)
    return lens_title(anchor, stages) or ": ".join(filter(None, ("not planned", why_unplanned))), hover_note(
        anchor, stages
    )
