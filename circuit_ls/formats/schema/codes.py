"""This module defines the diagnostic codes that every format can give."""

from functools import partial

from circuit_ls.formats.schema.findings import Code

_code = partial(Code, file="FUSIONS.toml")

TOML_SYNTAX = _code(
    "toml-syntax",
    "The text is not TOML 1.1, or defines a key or table twice. The other entries of the file are still checked.",
    'emitter = "norm',
    'emitter = "norm"',
    fatal=True,
)
UNKNOWN_KEY = _code(
    "unknown-key",
    "The table does not take this key, and the engine refuses keys it does not know. Plans go on without it, and "
    "name it. A required key that is only misspelt is read as if it were spelt right.",
    "prority = 10",
    "priority = 10",
)
MISSING_KEY = _code(
    "missing-key",
    "The table lacks a key that has no default. A family's `compute`, `pipeline` and `explain` are asked for "
    "only when more than half of the file's families have them, since older files have none.",
    '{ module = "norm" }',
    '{ module = "norm", func = "rms" }',
    fatal=True,
)
MISSING_HEADER = _code(
    "missing-header",
    "These keys are those of a new table, but no `[[header]]` is above them, so they fall into the table before. "
    "Where that repeats a key, the text is not TOML, and the code is `toml-syntax`.",
    "k = [2, 4]",
    "[[rule.run]]\nk = [2, 4]",
    fatal=True,
)
WRONG_TYPE = _code(
    "wrong-type",
    "The value is of another TOML type than the key takes. An integer is accepted as a float, but not the reverse.",
    'priority = "10"',
    "priority = 10",
    fatal=True,
)
SCHEMA_VERSION = _code("schema-version", "The engine reads only version 1 of each format.", "schema = 2", "schema = 1")
UNKNOWN_OP = _code(
    "unknown-op",
    "The engine has no such op, or the key does not take an op in this form.",
    'op = "rms_nrom"',
    'op = "rms_norm"',
)
UNKNOWN_ROLE = _code("unknown-role", "No projection of a model has this role.", 'role = "query"', 'role = "q"')
UNKNOWN_MODE = _code(
    "unknown-mode", "The engine has no forward pass of this name.", 'modes = ["decoding"]', 'modes = ["decode"]'
)
UNKNOWN_LAYER_KIND = _code(
    "unknown-layer-kind",
    "The engine has no layers of this kind.",
    'layer_kind = "attention"',
    'layer_kind = "full_attention"',
)
BAD_FORMAT = _code(
    "bad-format",
    "A number format is a plain type, or a quantized type followed by how many values share a scale.",
    'weight = "fp8"',
    'weight = "fp8/channel"',
    fatal=True,
)
BAD_KERNEL_ID = _code(
    "bad-kernel-id",
    "A kernel is named by its module and its entry point, joined by `::`.",
    'kernels = ["norm.rms"]',
    'kernels = ["norm::rms"]',
    file="KERNEL_FAMILIES.toml",
)
UNKNOWN_STEP = _code(
    "unknown-step",
    "Each op has a fixed list of pipeline steps, and this is not among them.",
    'steps = { softmax = "f32" }',
    'steps = { compute = "f32" }',
)
BAD_STEP_VALUE = _code(
    "bad-step-value",
    "A step takes a precision, a format or a pair of them, depending on the step.",
    'steps = { compute = "float" }',
    'steps = { compute = "f32" }',
)
RANGE_EXTRA_ITEMS = _code(
    "range-extra-items",
    "A range is its two ends. The engine drops any further items without a word.",
    "rows = [1, 128, 256]",
    "rows = [1, 128]",
    severity="warning",
)
KEY_NEAR_MISS = _code(
    "key-near-miss",
    "This table takes any key, so the engine ignores a misspelt one and uses the default.",
    "memory_gib_visble = 15.5",
    "memory_gib_visible = 15.5",
    file="DEVICES.toml",
    severity="warning",
)
# A comment with this mark is a draft's. The comments that people write for themselves are left alone.
DRAFT_MARK = "TODO(draft):"
TODO_LEFT = _code(
    "todo-left",
    "A snippet or a draft writes `TODO` for what only the author knows, and a `# TODO(draft):` comment beside a value "
    "that the author has to confirm. The engine would take either as it is.",
    'cite = "TODO"',
    'cite = "the host copies rows"',
    severity="warning",
)
UNREADABLE_FILE = _code(
    "unreadable-file",
    "The file is not UTF-8, is too large, has too many findings, links outside the project, or cannot be opened.",
    "",
    "",
    fatal=True,
)
NEWER_KEY = _code(
    "newer-key",
    "circuit-ls does not know this key, but the engine does: the struct under `crates/circuit/src/` that loads the "
    "table has it. Its value is not checked, and plans go on without it.",
    "",
    "",
    severity="info",
)
NEWER_WORD = _code(
    "newer-word",
    "circuit-ls does not know this op, role, mode, layer kind or format, but the engine does: the function or constant "
    "under `crates/circuit/src/` that lists the others has it. Plans leave out what needs it, and a model that has it "
    "is refused.",
    "",
    "",
    severity="info",
)
CHECK_CRASHED = _code(
    "check-crashed",
    "A check failed with an internal error, so the file may have errors that are not shown. This is a bug in "
    "circuit-ls; its log has the traceback.",
    "",
    "",
    fatal=True,
)
TOO_MANY_FINDINGS = _code(
    "too-many-findings",
    "The file has more findings than the limit. Errors are shown first; the rest appear as those are fixed.",
    "",
    "",
    severity="info",
)
