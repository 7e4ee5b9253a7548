"""This module describes the keys of a rule that claim resources: streams, scratch memory, collectives and SMs."""

from functools import partial

from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import U32, UINT, ListOf, Text, Word
from circuit_ls.formats.schema.wording import quote

_code = partial(Code, file="FUSIONS.toml")

BAD_STREAM = _code("rule-bad-stream", "A rule runs on one of two streams.", 'stream = "aux"', 'stream = "side"')
BAD_SCRATCH = _code(
    "rule-bad-scratch",
    "A rule names each workspace that it touches once.",
    'scratch = ["partials", "partials"]',
    'scratch = ["partials"]',
)
BAD_COMM = _code(
    "rule-bad-comm",
    "A collective call names a known API and the library's kernel, and comes after no more kernels than the rule has.",
    'kernel = "send_recv", at = 5',
    'kernel = "send_recv", at = 0',
)
BAD_PATH = _code(
    "rule-bad-path",
    "`path` is for a rule that starts with `all_reduce` or `all_gather`. Only `one_shot` fuses further elements. "
    "`two_rank` and `one_shot` make one `exchange` call and launch kernels; `nccl` makes one `all_reduce_ring` call "
    "and launches none.",
    'path = "nccl"',
    'path = "two_rank"',
)
BAD_SM_BUDGET = _code(
    "rule-bad-sm-budget",
    "An SM budget is above 0, and is for a rule with exactly one kernel and no collective call.",
    "sm_budget = 0",
    "sm_budget = 8",
)

_APIS = {
    "exchange": "Sends to and receives from a peer.",
    "all_reduce_ring": "The library's ring all-reduce.",
    "broadcast": "One rank sends to all.",
}
_PATHS = {
    "two_rank": "Two ranks swap their parts and add.",
    "one_shot": "Every rank reads every other's part at once.",
    "nccl": "The library does all of it.",
}
_CALL = TableShape(
    "a collective call",
    [
        Key("api", Word(BAD_COMM, _APIS), "Which collective is called."),
        Key("kernel", Text(BAD_COMM), "The kernel that the library launches for it."),
        Key("at", UINT, "How many of the rule's kernels are launched before the call."),
    ],
)
RESOURCE_KEYS = [
    optional(
        "stream",
        Word(BAD_STREAM, {"main": "The default stream.", "side": "A stream that overlaps the main one."}),
        "The stream that its kernels run on.",
    ),
    optional("scratch", ListOf(Text(BAD_SCRATCH)), "Workspaces of its kernels' families, as `name` or `name.part`."),
    optional("comm", ListOf(_CALL), "The collective calls that it makes."),
    optional("path", Word(BAD_PATH, _PATHS), "How an all-reduce is carried out."),
    optional("sm_budget", U32(BAD_SM_BUDGET, bool, "above 0"), "How many SMs its persistent kernel may hold."),
]


def scratch_is_named_once(rule: View) -> None:
    seen = set()
    for item in rule.items("scratch"):
        if item.value in seen:
            rule.checker.report(BAD_SCRATCH, item, f"{quote(item.value)} is in `scratch` twice; drop one")
            continue
        seen.add(item.value)
        name = item.value.partition(".")[0]
        rule.checker.mention(
            "workspace", name, item, rule.checker.part_of(item, 0, len(name)) or rule.checker.inside(item)
        )


def calls_fall_among_the_kernels(rule: View) -> None:
    kernels = rule.node("kernels")
    for call in rule.tables("comm"):
        if kernels and (at := call.get("at")) is not None and at > len(kernels.value):
            call.on_value(
                BAD_COMM, "at", f"`at` is {at}, but can be at most the number of `kernels`, {len(kernels.value)}"
            )


def path_suits_the_rule(rule: View) -> None:
    path = rule.get("path")
    if path is None:
        return
    pattern, kernels, calls = rule.get("pattern"), rule.get("kernels"), rule.get("comm", [])
    api, wanted = ("all_reduce_ring", "no") if path == "nccl" else ("exchange", "some")
    if pattern and pattern[0]["op"] not in ("all_reduce", "all_gather"):
        reason = f"is for a pattern that starts with `all_reduce` or `all_gather`, not {quote(pattern[0]['op'])}"
    elif pattern and len(pattern) > 1 and path != "one_shot":
        reason = "covers one element only; only `one_shot` fuses more"
    elif None not in (kernels, calls) and (
        [call["api"] for call in calls] != [api] or bool(kernels) == (path == "nccl")
    ):
        reason = f"needs exactly one {quote(api)} call in `comm`, and {wanted} `kernels`"
    else:
        return
    rule.on_value(BAD_PATH, "path", f"the `path` {quote(path)} {reason}")


def budget_is_for_one_kernel(rule: View) -> None:
    kernels = rule.node("kernels")
    if rule.get("sm_budget") and (rule.items("comm") or (kernels and len(kernels.value) != 1)):
        message = f"an `sm_budget` of {rule.get('sm_budget')} needs a rule with exactly one kernel and no `comm`"
        rule.on_value(BAD_SM_BUDGET, "sm_budget", message)
