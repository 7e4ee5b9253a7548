"""This module describes the caches and recurrent states that a block declares, and how nodes may access each kind."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from circuit_ls.formats.circuits.codes import BAD_SHAPE, STATE
from circuit_ls.formats.circuits.expressions import Expression, ExpressionError, parse_expression
from circuit_ls.formats.circuits.names import SIZES, STATE_ID
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.findings import Replace
from circuit_ls.formats.schema.key_paths import KeyPath
from circuit_ls.formats.schema.shapes import Key, TableShape, optional
from circuit_ls.formats.schema.types import Text, Word
from circuit_ls.formats.schema.wording import listed, quote

TIMES = " x "
_SNAPSHOTS = ("prefix_snapshot", "ring_snapshot")
_LIFETIMES = {
    **dict.fromkeys(("recurrent", "hidden_capture", "prompt_lookup_index"), "sequence"),
    **dict.fromkeys(("paged_kv", "carry_table", "verify_table"), "model"),
    **dict.fromkeys(_SNAPSHOTS, "snapshot"),
    **dict.fromkeys(("carry_stash", "accept_stash", "token_tree_mask", "draft_tokens"), "verify"),
}
_ELEMENT_TYPE = re.compile(r"f32|b?f16|fp8|[iu](?:8|16|32|64)|\{\w+\}")
_ELEMENT_FORMS = "`f32`, `f16`, `bf16`, `fp8`, an integer type such as `i32`, or `{setting}`"
_KINDS = {
    "recurrent": "A sequence's running state. One node updates it, and one may take a snapshot.",
    "paged_kv": "One side of a KV cache, for each token. One node writes it, and one or more read it.",
    "prefix_snapshot": "A copy of a state at the end of a cached prefix.",
    "ring_snapshot": "A ring of a state's recent copies.",
    "carry_stash": "What a verify carries to the next.",
    "accept_stash": "What a verify keeps until it knows which tokens are accepted.",
    "token_tree_mask": "The attention mask of a tree of drafted tokens.",
    "draft_tokens": "The ids of the drafted tokens.",
    "carry_table": "The table that says where carried state lies.",
    "verify_table": "The table of a batched verify's rows.",
    "hidden_capture": "Hidden states that are kept for a drafter.",
    "prompt_lookup_index": "The index that drafts tokens from the prompt.",
}
_SPANS = {
    "sequence": "As long as its sequence.",
    "model": "As long as the model is loaded.",
    "snapshot": "As long as the snapshot is kept.",
    "verify": "For one verify.",
}
_ELEMENT_TYPES = dict.fromkeys(("bf16", "f32", "f16", "fp8", "i32", "u8", "u64"), "") | {
    "{kv_cache_dtype}": "As the setting `kv_cache_dtype` says.",
    "{ssm_h_storage}": "As the setting `ssm_h_dtype` says.",
}
_VERIFIES = {"h_steps": "Once for each row, as a recurrence does.", "conv_steps": "As a convolution's window does."}
ACCESS = Word(
    STATE,
    {
        "read": "It reads a cache.",
        "write": "It adds the step's rows to a cache.",
        "update": "It reads and rewrites a recurrent state.",
        "snapshot": "It copies a recurrent state.",
    },
)
STATE_SHAPE = TableShape(
    "a state",
    [
        Key("id", Text(names=STATE_ID, defines=True), "Its name in the block, by which nodes access it."),
        Key(
            "kind",
            Word(STATE, _KINDS),
            "What it holds. Plans read only `recurrent` and `paged_kv`.",
            example="paged_kv",
        ),
        Key("lifetime", Word(STATE, _SPANS), "How long it lives, which its kind fixes.", example="model"),
        Key(
            "format", Word(STATE, _ELEMENT_TYPES, _ELEMENT_TYPE.fullmatch, _ELEMENT_FORMS), "The type of its elements."
        ),
        optional(
            "shape", SIZES, "Its elements for one token or one sequence: sizes joined by ` x `.", example="hidden"
        ),
        optional("of", Text(names=STATE_ID), "For a snapshot, the state whose shape it has."),
        optional("verify", Word(STATE, _VERIFIES), "How a verify steps a recurrent state."),
    ],
)


class StateTemplate(NamedTuple):
    id: str
    kind: str
    lifetime: str
    format: str
    verify: str | None
    sizes: tuple[Expression, ...]
    at: KeyPath
    shape_at: KeyPath


def state_templates(states: Sequence[KeyPath]) -> tuple[StateTemplate, ...]:
    shapes = {state.child("id").value: state.child("shape") for state in states if state.has("shape")}
    built = []
    for state in states:
        plain = state.value
        shape = shapes[plain.get("of", plain["id"])]
        words = (plain["id"], plain["kind"], plain["lifetime"], plain["format"], plain.get("verify"))
        built.append(StateTemplate(*words, _sizes(shape.value), state, shape))
    return tuple(built)


def access_error(kind: str, accesses: Sequence[str]) -> str | None:
    counts = Counter(accesses)
    if kind == "recurrent":
        needs = "one `update` and at most one `snapshot`"
        is_right = counts.pop("update", 0) == 1 and counts.pop("snapshot", 0) <= 1
    elif kind == "paged_kv":
        needs = "one `write` and at least one `read`"
        is_right = counts.pop("write", 0) == 1 and counts.pop("read", 0) >= 1
    else:
        needs, is_right = "no access", True
    if is_right and not counts:
        return None
    return f"a `{kind}` state takes {needs}, but the block's nodes give it {listed(accesses, 'and') or 'none'}"


def _sizes(shape: str) -> tuple[Expression, ...]:
    return tuple(map(parse_expression, shape.split(TIMES)))


@STATE_SHAPE.also
def _suits_its_kind(state: View) -> None:
    kind, lifetime = state.get("kind"), state.get("lifetime")
    if kind is None:
        return
    if lifetime and lifetime != _LIFETIMES[kind]:
        message = f"the lifetime of a `{kind}` state is `{_LIFETIMES[kind]}`, not {quote(lifetime)}"
        state.on_value(STATE, "lifetime", message, Replace(_LIFETIMES[kind]))
    if kind != "recurrent":
        state.stray(STATE, "verify", "only a `recurrent` state takes `verify`")
    elif state.lacks("verify"):
        state.on_header(STATE, "a `recurrent` state needs `verify`: `h_steps` or `conv_steps`")
    if kind not in _SNAPSHOTS or state.has("shape"):
        state.stray(STATE, "of", "only a snapshot takes `of`, in place of `shape`")
    if state.lacks("shape") and state.lacks("of"):
        state.on_header(STATE, "a state needs a `shape`, or as a snapshot the state that it is `of`")


@STATE_SHAPE.also
def _shape_is_sizes(state: View) -> None:
    try:
        _sizes(state.get("shape", "1") if state.clean("shape") else "1")
    except ExpressionError as error:
        state.on_value(BAD_SHAPE, "shape", str(error))
