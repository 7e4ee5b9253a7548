"""This module describes a `[[rule]]`, which says which kernels run a chain of ops, and when."""

from functools import partial
from typing import Any

from circuit_ls.formats import records
from circuit_ls.formats.citations import Citations
from circuit_ls.formats.fusions import launches, patterns, resources
from circuit_ls.formats.records import Kernel, Rule, record
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import AddKeys, Code
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import INT, STR, STRINGS, ListOf, MapOf, RangeType, Text, Word
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.spellings import canonical_repeat
from circuit_ls.formats.terms import MODE, SETTINGS

_code = partial(Code, file="FUSIONS.toml")

EMPTY_PATTERN = _code(
    "rule-empty-pattern", "A rule covers at least one op.", "pattern = []", 'pattern = [{ op = "embed" }]', fatal=True
)
EMPTY_MODES = _code("rule-empty-modes", "A rule serves at least one forward pass.", "modes = []", 'modes = ["decode"]')
ROWS_ZERO = _code(
    "rule-rows-zero", "No pass has zero rows, so a range starts at 1.", "rows = [0, 128]", "rows = [1, 128]"
)
ROWS_INVERTED = _code("rule-rows-inverted", "A range gives its lower end first.", "rows = [128, 1]", "rows = [1, 128]")
EMPTY_CITE = _code(
    "rule-empty-cite",
    "A rule describes a choice that the engine's code makes, and says where.",
    'cite = ""',
    'cite = "crates/layers/norm.rs:2"',
)
BAD_REPEAT = _code(
    "rule-bad-repeat",
    "`repeat` and `copies` take one of a few words, or `chunk` and a row count from 1.",
    'repeat = "twice"',
    'repeat = "once"',
    fatal=True,
)
BAD_NUMERICS = _code(
    "rule-bad-numerics",
    "A rule says how its results relate to those of the unfused ops, in one of three words.",
    'numerics = "exact"',
    'numerics = "reference"',
    fatal=True,
)
MISSING_MICROTEST = _code(
    "rule-missing-microtest",
    "A rule that claims the same bytes as the unfused ops names the test that shows it.",
    'numerics = "bit_identical"',
    'numerics = "bit_identical"\nmicrotest = "norm_quant_matches"',
)
MISSING_LEVER = _code(
    "rule-missing-lever",
    "A rule that changes results is opt-in, so it names the lever that switches it on.",
    'numerics = "differs"',
    'numerics = "differs"\nlever = "fast_scan"',
)
STRAY_MICROTEST = _code(
    "rule-stray-microtest",
    "Only a `bit_identical` rule has a microtest.",
    'numerics = "reference"\nmicrotest = "embed_matches"',
    'numerics = "reference"',
)
STRAY_LEVER = _code(
    "rule-stray-lever",
    "Only a `differs` rule has a lever.",
    'numerics = "reference"\nlever = "fast_embed"',
    'numerics = "reference"',
)
RUNS_MISMATCH = _code(
    "rule-runs-mismatch",
    'A rule has `[[rule.run]]` selectors exactly when its `repeat` is `"per_run"`.',
    'repeat = "per_row"',
    'repeat = "per_run"',
    fatal=True,
)
PER_RUN_MODE = _code(
    "rule-per-run-mode",
    "Only a batched verify has runs, so a per-run rule serves no other mode.",
    'modes = ["verify_batch", "verify"]',
    'modes = ["verify_batch"]',
    fatal=True,
)
PER_RUN_COPIES = _code(
    "rule-per-run-copies",
    "A per-run rule counts its copies in its selectors.",
    'repeat = "per_run"\ncopies = "once"',
    'repeat = "per_run"',
)

_REPEAT = Word(
    BAD_REPEAT,
    {
        "once": "Once a step, for all rows.",
        "per_row": "Once for each row.",
        "per_row_but_last": "Once for each row except the last.",
        "chunk64": "Once for every 64 rows; any count may follow `chunk`.",
        "per_run": "As the rule's `[[rule.run]]` selectors say.",
    },
    canonical_repeat,
    "`once`, `per_row`, `per_row_but_last`, `chunk<N>` with N from 1, or `per_run`",
)
_NUMERICS = {
    "reference": "Its results are the ones that others are compared with.",
    "bit_identical": "It gives the same bytes as the unfused ops. Needs `microtest`.",
    "differs": "It changes the results, and is used only on request. Needs `lever`.",
}

RULE = TableShape(
    "a rule",
    [
        Key(
            "id",
            Text(names="rule", defines=True),
            "The rule's name. In an overlay, an inherited id replaces that rule.",
        ),
        Key("pattern", ListOf(patterns.ELEMENT, EMPTY_PATTERN), "The chain of ops that the rule turns into one group."),
        Key("kernels", ListOf(launches.KERNEL), "The kernels launched, in order; none for a copy or a host step."),
        Key("repeat", _REPEAT, "How often in a step the kernels are launched."),
        optional("copies", _REPEAT, "How often in a step the rule also copies memory."),
        Key("emitter", Text(names="emitter"), "The routine of the executor that issues the launches."),
        Key("rows", RangeType(ROWS_ZERO, ROWS_INVERTED), "The row counts that the rule serves, both ends included."),
        Key("modes", ListOf(MODE, EMPTY_MODES), "The forward passes that the rule serves."),
        optional("requires", STRINGS, "Capabilities that the kernels must have."),
        optional("when", SETTINGS, "The rule applies only where these policy settings have these values."),
        optional("dims", MapOf(patterns.TEST, Text(names="dim")), "Tests that the model's dimensions must pass."),
        Key("numerics", Word(BAD_NUMERICS, _NUMERICS), "How the results relate to those of the unfused ops."),
        optional("microtest", STR, "The test that backs a `bit_identical` rule."),
        optional("lever", Text(names="lever"), "The opt-in switch of a `differs` rule."),
        Key("priority", INT, "Rules are tried from the highest priority down; ties go by id."),
        Key("cite", Citations(EMPTY_CITE), "Where the engine's source makes this choice, as `path:lines`."),
        *resources.RESOURCE_KEYS,
        optional(
            "run", ListOf(launches.SELECTOR), "What a `per_run` rule launches for a run. The first that fits serves."
        ),
    ],
)
RULE.checks += [
    patterns.first_is_no_sibling,
    launches.launches_are_listed,
    resources.scratch_is_named_once,
    resources.calls_fall_among_the_kernels,
    resources.path_suits_the_rule,
    resources.budget_is_for_one_kernel,
]


@RULE.also
def _numerics_has_its_companion(rule: View) -> None:
    numerics = rule.get("numerics")
    if numerics is None:
        return
    companions = (
        ("bit_identical", "microtest", MISSING_MICROTEST, STRAY_MICROTEST),
        ("differs", "lever", MISSING_LEVER, STRAY_LEVER),
    )
    for word, key, missing, stray in companions:
        if numerics != word:
            rule.stray(stray, key, f"{quote(key)} is only for a {quote(word)} rule, and this one is {quote(numerics)}")
        elif (value := rule.get(key, "")) is not None and not value.strip():
            remedies = [AddKeys((key,))] if rule.lacks(key) else []
            rule.on_value(missing, "numerics", f"a {quote(word)} rule must name its {quote(key)}", *remedies)


@RULE.also
def _per_run_goes_with_selectors(rule: View) -> None:
    repeat, selectors = rule.get("repeat"), rule.node("run")
    has_selectors = bool(selectors and selectors.value)
    if repeat is None or not (selectors or rule.lacks("run")):
        return
    if repeat != "per_run":
        if has_selectors:
            message = f"a rule with `[[rule.run]]` selectors needs `repeat` to be `per_run`, not {quote(repeat)}"
            rule.on_value(RUNS_MISMATCH, "repeat", message)
    elif not has_selectors:
        rule.on_value(RUNS_MISMATCH, "repeat", "a `repeat` of `per_run` needs at least one `[[rule.run]]` selector")
    else:
        rule.stray(PER_RUN_COPIES, "copies", "a `per_run` rule has no `copies`; state them in its selectors")
        for mode in rule.items("modes"):
            if mode.value != "verify_batch":
                message = f"a `per_run` rule serves only `verify_batch`; drop {quote(mode.value)} from `modes`"
                rule.checker.report(PER_RUN_MODE, mode, message)


def rule_from(data: dict[str, Any]) -> Rule | None:
    """Builds a rule's record, or returns None if the rule needs a word that the planner does not know."""
    pattern = tuple(map(patterns.element_from, data["pattern"]))
    if not all(map(patterns.can_be_planned, pattern)):
        return None
    return record(
        Rule,
        data,
        pattern=pattern,
        kernels=tuple(record(Kernel, kernel) for kernel in data["kernels"]),
        repeat=canonical_repeat(data["repeat"]) or data["repeat"],
        copies=canonical_repeat(data.get("copies", "")),
        rows=records.Range.of(data["rows"]),
        runs=tuple(map(launches.selector_from, data.get("run", ()))),
        comm=tuple(call["kernel"] for call in data.get("comm", ())),
    )
