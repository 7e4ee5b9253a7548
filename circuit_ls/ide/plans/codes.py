"""This module defines the codes of the findings that only planning can make."""

from circuit_ls.formats.schema.findings import Code

VIOLATION = Code(
    "plan-tensor-core",
    "A plan chooses this rule for work that the class's policy wants on tensor cores, and no exemption excuses it. "
    "The engine refuses that plan. The editor and `check --plans` report it.",
    'pattern = [{ op = "lm_head", weight = "bf16" }]\nkernels = [{ module = "gemv", func = "gemv_bf16" }]\n'
    'repeat = "per_row"',
    'pattern = [{ op = "lm_head", weight = "bf16" }]\nkernels = [{ module = "gemm", func = "gemm_bf16" }]\n'
    'repeat = "once"',
    file="FUSIONS.toml",
    severity="warning",
)
REFUSED = Code(
    "plan-rule-refused",
    "The rule matches, but its formats or its kernels' pipelines do not fit the model, so the plan is made without it. "
    "The editor and `check --plans` report it.",
    'pattern = [{ op = "final_norm", input = "f32" }]',
    'pattern = [{ op = "final_norm" }]',
    file="FUSIONS.toml",
    severity="warning",
)
FAILED = Code(
    "plan-failed",
    "The engine cannot make a plan at all, as when a rule that fits the model tests a setting which the model lacks. "
    "The finding is on the rule that causes it, or else on the device. "
    "The editor and `check --plans` report it.",
    'when = { staging = "off" }\nnumerics = "reference"',
    'when = { decode_split_silu = "off" }\nnumerics = "reference"',
    file="FUSIONS.toml",
    severity="warning",
)
UNUSED_EXEMPTION = Code(
    "plan-unused-exemption",
    "None of the project's plans needs this exemption, though other runs or models may. "
    "The editor and `check --plans` report it.",
    '[[tensor_core_policy.exempt]]\nops = ["paged_attention"]\nmodes = ["decode"]\nrows = [1, 1]\n'
    'kernels = ["gemv::gemv_bf16"]\nkind = "backlog"\nreason = "Left from an old kernel."\n\n'
    '[[tensor_core_policy.exempt]]\nops = ["lm_head"]',
    '[[tensor_core_policy.exempt]]\nops = ["lm_head"]',
    file="HARDWARE.toml",
    severity="hint",
)
UNUSED_RULE = Code(
    "rule-unused",
    "The engine's tests want a golden plan to choose each `reference` and `bit_identical` rule, and none to choose a "
    "`differs` rule. A `reference` rule may instead be the fallback of `bit_identical` ones, or be for a circuit that "
    "is not golden. A `bit_identical` rule may be for a setting or an op that no golden recipe has. "
    "The editor and `check --plans` report it.",
    '[[rule]]\nid = "spare_argmax"\npattern = [{ op = "argmax" }]\n'
    'kernels = [{ module = "sample", func = "argmax_rows" }]\nrepeat = "once"\nemitter = "sample"\nrows = [1, 1]\n'
    'modes = ["decode"]\nnumerics = "reference"\npriority = 1\n'
    'cite = "illustrative"\n\n[[rule]]\nid = "argmax"',
    '[[rule]]\nid = "argmax"',
    file="FUSIONS.toml",
    severity="warning",
)
STALE_GOLDEN = Code(
    "golden-stale",
    "The `.txt` files in `kernels/circuits/plans/` are exactly the plans of the golden recipes. It is checked where "
    "that folder has any. The engine's `*.display-*.txt` drawings are left alone. A run that cannot be planned, or "
    "whose rules have `stream` or `scratch`, is not judged. The editor and `check --plans` report it.",
    "golden = false",
    "golden = true",
    file="INSTANCES.toml",
    severity="warning",
)
UNLISTED_PAIR = Code(
    "pair-unlisted",
    "Two rules overlap in some plan, priority alone decides between them, and CRITICAL_PAIRS.toml lacks the pair. "
    "It is on the rule that loses, and only a hint, since the engine may not find the same pairs. "
    "The editor and `check --plans` report it.",
    'rules = ["add_norm_fused", "argmax"]',
    'rules = ["add_norm_fused", "residual_add"]',
    file="CRITICAL_PAIRS.toml",
    severity="hint",
)
OVERSIZED_LAUNCH = Code(
    "rule-rows-exceed-launch",
    "A family's `rows` are those of one launch, and this rule repeats `once` for more. The engine accepts that, and "
    "its emitter may loop, but a plan counts one launch and so may look too fast. A prefill rule with no upper bound "
    "on its rows is left out. The editor and `check --plans` report it.",
    'emitter = "sample"\nrows = [1, 8192]',
    'emitter = "sample"\nrows = [1, 4096]',
    file="FUSIONS.toml",
    severity="hint",
)
