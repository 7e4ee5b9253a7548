"""This module implements `circuit-ls estimate`, which gives a model's speed and fit on each device under a load."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from circuit_ls.cli.progress import progress
from circuit_ls.cli.root_flag import add_root_argument, open_project
from circuit_ls.cli.streams import tell, tell_each
from circuit_ls.errors import Lines, RefusedError, UserError
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.token_counts import parse_tokens
from circuit_ls.formats.vocabulary import CLASS_DEFAULTS
from circuit_ls.limits import LARGEST_FIGURE, MAX_ROWS, SMALLEST_FIGURE
from circuit_ls.model.loading import load_model
from circuit_ls.planner.assessment import Load, Requests, Speculation
from circuit_ls.planner.choice import choose
from circuit_ls.planner.compare.devices import compare_devices
from circuit_ls.planner.preflight import device_ids, require_device
from circuit_ls.planner.runs import REPORT_RUNS, Run
from circuit_ls.report.estimate import estimate_json, estimate_text

_Item = TypeVar("_Item")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_root_argument(parser)
    add = parser.add_argument
    add("--checkpoint", metavar="ID|PATH", help="a recipe id, a checkpoint id, or a config.json or its folder")
    add("--precision", choices=["declared", "recipe"], help="whose formats to plan (default: the recipe's, if any)")
    add("--allow-network", action="store_true", help="fetch the checkpoint's config files from the Hugging Face hub")
    add("--hardware", type=_list_of(str), action="extend", metavar="ID,...", help="device ids (default: all)")
    add(
        "--concurrency",
        type=_list_of(_count),
        action="extend",
        metavar="N,...",
        help="requests in flight (default: 1,16,128)",
    )
    add(
        "--tp",
        type=_list_of(_count),
        action="extend",
        metavar="N,...",
        help="devices that share the model (default: the recipe's own ranks, or 1)",
    )
    add("--context", type=_tokens, metavar="T", help="tokens in each sequence, such as 16k (default: the report's)")
    add("--prompt", type=_tokens, metavar="T", help="with --output: tokens in each request, whose prefill then counts")
    add("--output", type=_tokens, metavar="T", help="with --prompt: tokens in each answer")
    add("--draft", type=_count, metavar="N", help="with --accepted: tokens that each step drafts for a sequence")
    add("--accepted", type=float, metavar="A", help="with --draft: tokens that a step yields on average, 1 to N + 1")
    add("--set", type=_pair, action="append", default=[], metavar="KEY=VALUE", help="change a setting of the model")
    add("--price", type=_price, action="append", default=[], metavar="ID=USD_PER_HOUR", help="what one device costs")
    add("--format", choices=["text", "json"], default="text")


def run(arguments: argparse.Namespace) -> int:
    loads = _loads(arguments)
    project = open_project(arguments.root)
    devices, prices = list(dict.fromkeys(arguments.hardware or device_ids(project))), _once("--price", arguments.price)
    for name in (*devices, *prices):
        require_device(project, name)
    settings, degrees = _settings(arguments.set), list(dict.fromkeys(arguments.tp or [None]))
    if arguments.checkpoint is None:
        model, _ = choose(project, precision=arguments.precision, run=REPORT_RUNS[0], on_skip=tell)
    else:
        model = load_model(project, arguments.checkpoint, arguments.precision, allow_network=arguments.allow_network)
    with progress("estimating", len(devices)) as advance:
        comparison = compare_devices(project, model, devices, degrees, loads, settings, advance)
    if not comparison.rows:
        raise RefusedError(Lines("\n".join(comparison.failures)) or "the project has no device to estimate for")
    write = estimate_json if arguments.format == "json" else estimate_text
    sys.stdout.write(write(comparison, prices))
    tell_each((*comparison.missing_settings, *comparison.notes) if arguments.format == "json" else ())
    for failure in comparison.failures:
        tell(f"not estimated: {failure}")
    return int(bool(comparison.failures or comparison.missing_settings) or comparison.has_unknown_keys)


def _loads(arguments: argparse.Namespace) -> list[Load]:
    prompt, output = arguments.prompt, arguments.output
    if arguments.context and (prompt or output):
        raise UserError("--prompt and --output give the context; leave out either them or --context")
    if bool(prompt) != bool(output):
        raise UserError(f"--{'prompt' if prompt else 'output'} needs --{'output' if prompt else 'prompt'} too")
    requests = Requests(prompt, output) if prompt else None
    counts = dict.fromkeys(arguments.concurrency or [run.rows for run in REPORT_RUNS])
    return [Load(Run.of_sequences(count), arguments.context, requests, _speculation(arguments)) for count in counts]


def _speculation(arguments: argparse.Namespace) -> Speculation | None:
    """Reads --draft and --accepted, which go together. Acceptance depends on the text, so it is never assumed."""
    draft, accepted = arguments.draft, arguments.accepted
    if draft is None and accepted is None:
        return None
    if draft is None or accepted is None:
        raise UserError(f"--{'draft' if draft else 'accepted'} needs --{'accepted' if draft else 'draft'} too")
    if not 1 <= accepted <= draft + 1:
        raise UserError(f"--accepted must be from 1 to {draft + 1}, which is one more than --draft, not {accepted:g}")
    return Speculation(draft, accepted)


def _settings(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """A class's default may be given as HARDWARE.toml writes it, although rules test for `on` and `off`."""
    switch = {"true": "on", "false": "off"}
    return _once("--set", [(key, switch.get(value, value) if key in CLASS_DEFAULTS else value) for key, value in pairs])


def _once(flag: str, pairs: Sequence[tuple[str, _Item]]) -> dict[str, _Item]:
    values: dict[str, _Item] = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value:
            raise UserError(f"{flag} gives {quote(key)} two values, {quote(values[key])} and {quote(value)}")
    return values


def _list_of(parse: Callable[[str], _Item]) -> Callable[[str], list[_Item]]:
    def parse_all(text: str) -> list[_Item]:
        words = [word.strip() for word in text.split(",")]
        if not all(words):
            raise argparse.ArgumentTypeError(f"{quote(text)} has an empty item")
        return list(map(parse, words))

    return parse_all


def _count(text: str) -> int:
    try:
        count = parse_tokens(text)
    except UserError:
        count = 0
    if not 1 <= count <= MAX_ROWS:
        raise argparse.ArgumentTypeError(f"{quote(text)} is no whole number from 1 to {MAX_ROWS}")
    return count


def _tokens(text: str) -> int:
    try:
        return parse_tokens(text)
    except UserError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _pair(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not (key and value):
        raise argparse.ArgumentTypeError(f"{quote(text)} needs a name, `=` and a value")
    return key, value


def _price(text: str) -> tuple[str, float]:
    device, amount = _pair(text)
    try:
        price = float(amount)
    except ValueError:
        price = math.nan
    if not SMALLEST_FIGURE <= price <= LARGEST_FIGURE:
        raise argparse.ArgumentTypeError(f"{quote(amount)} is no price above 0, such as `2.50`")
    return device, price
