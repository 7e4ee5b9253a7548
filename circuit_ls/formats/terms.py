"""This module defines the value types that several formats share: ops, modes, formats, steps and kernels."""

from collections.abc import Collection, Mapping
from functools import partial

from circuit_ls.formats import spellings, vocabulary
from circuit_ls.formats.ops import OPS
from circuit_ls.formats.schema.checking import Checker
from circuit_ls.formats.schema.codes import (
    BAD_FORMAT,
    BAD_KERNEL_ID,
    BAD_STEP_VALUE,
    SCHEMA_VERSION,
    UNKNOWN_LAYER_KIND,
    UNKNOWN_MODE,
    UNKNOWN_OP,
    UNKNOWN_ROLE,
)
from circuit_ls.formats.schema.findings import Code, Replace, UnknownWord
from circuit_ls.formats.schema.types import STR, U32, MapOf, Text, Word
from circuit_ls.formats.schema.wording import closest, closest_word, listed, quote
from circuit_ls.syntax.nodes import TomlNode

VERSION = U32(SCHEMA_VERSION, lambda version: version == 1, "1")
VERSION.label = "the integer 1"
# A newer engine may add words to these sets. A format is listed by its kind, which is the part before the slash.
VOCABULARIES: Mapping[str, Collection[str]] = {
    "op": OPS,
    "role": vocabulary.ROLES,
    "mode": vocabulary.MODES,
    "layer kind": vocabulary.LAYER_KINDS,
    "format": {name.partition("/")[0] for name in spellings.COMMON_FORMATS},
}


def unknown_words(noun: str, text: str) -> tuple[UnknownWord, ...]:
    is_known = spellings.canonical_format(text) if noun == "format" else text in VOCABULARIES[noun]
    return () if is_known else (UnknownWord(text, noun),)


MODE = Word(UNKNOWN_MODE, vocabulary.MODES, unknown_in=partial(unknown_words, "mode"))
LAYER_KIND = Word(UNKNOWN_LAYER_KIND, vocabulary.LAYER_KINDS, unknown_in=partial(unknown_words, "layer kind"))
ROLE = Word(UNKNOWN_ROLE, vocabulary.ROLES, unknown_in=partial(unknown_words, "role"))
FORMAT = Word(
    BAD_FORMAT,
    spellings.COMMON_FORMATS,
    spellings.canonical_format,
    spellings.FORMAT_FORMS,
    partial(unknown_words, "format"),
)
SETTING = Text(names="setting")
SETTINGS = MapOf(STR, SETTING)


class OpName(Word):
    """This type accepts a base op, and optionally also `linear:<role>` or `act_quant:<format>`."""

    def __init__(self, roles: bool = False, quantized: bool = False, without: str = "") -> None:
        words = {name: op.doc for name, op in OPS.items() if name != without}
        forms = f"an op such as `rms_norm`{f', other than `{without}`' if without else ''}"
        if roles:
            words |= {f"linear:{role}": doc for role, doc in vocabulary.ROLES.items()}
            forms += ", or `linear:<role>`"
        if quantized:
            words |= {f"act_quant:{name}": doc for name, doc in spellings.COMMON_FORMATS.items()}
            forms += ", or `act_quant:<format>`"
        super().__init__(
            UNKNOWN_OP, words, lambda op: op in words or (quantized and _is_quantizer(op)), forms, self._unknown_in
        )
        self.roles, self.quantized = roles, quantized

    def _unknown_in(self, op: str) -> tuple[UnknownWord, ...]:
        base, colon, qualifier = op.partition(":")
        noun = {"linear": self.roles and "role", "act_quant": self.quantized and "format"}.get(base)
        if colon and base in OPS:
            return unknown_words(noun, qualifier) if noun else ()
        return unknown_words("op", op)

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        base, colon, role = node.value.partition(":")
        if self.roles and base == "linear" and colon and role not in vocabulary.ROLES:
            meant = closest_word(role, vocabulary.ROLES)
            reason = f"{quote(role)} in {quote(key)} is not a role of `linear`"
            advice, unknown = f"expected {ROLE.label}", self.unknown_in(node.value)
            checker.suggest(UNKNOWN_ROLE, node, reason, meant and meant.within("linear:"), advice, unknown)
        else:
            super().inspect(node, key, checker)


def _is_quantizer(op: str) -> bool:
    return op.startswith("act_quant:") and spellings.canonical_format(op.removeprefix("act_quant:")) is not None


BASE_OP = OpName()
OP_REFERENCE = OpName(roles=True, quantized=True)


def base_of(op: str) -> str:
    return op.partition(":")[0]


def format_name(text: str) -> str:
    """Returns a format's canonical spelling. Other text, such as a placeholder, is returned unchanged."""
    return spellings.canonical_format(text) or text


def op_name(op: str) -> str:
    return f"act_quant:{format_name(op.removeprefix('act_quant:'))}" if op.startswith("act_quant:") else op


UNKNOWN_CODEC = Code(
    "kv-unknown-codec",
    "A `cache` step is a spelling of `kv_cache_dtype` or a state type. The newest engine refuses any other word.",
    'op = "kv_write", steps = { cache = "bf61" }',
    'op = "kv_write", steps = { cache = "bf16" }',
    file="FUSIONS.toml",
    severity="warning",
)
_CACHE_TYPES = dict.fromkeys((*spellings.KV_SPELLINGS, *spellings.STATE_TYPES), "")


class _CacheType(Word):
    """This is the type of a `cache` step. Older engines take any name, so an unlisted one is only a warning."""

    def __init__(self) -> None:
        super().__init__(
            BAD_STEP_VALUE,
            _CACHE_TYPES,
            partial(spellings.canonical_step, "cache"),
            "a name of letters, digits and `_`",
        )

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        super().inspect(node, key, checker)
        if self.accepts(node.value) and node.value not in self.words:
            reason = f"{quote(node.value)} is neither a KV-cache type nor a state type"
            checker.suggest(
                UNKNOWN_CODEC, node, reason, closest(node.value, self.words), f"expected {listed(self.words)}"
            )


def step_type(step: str) -> Word:
    if step == "cache":
        return _CacheType()
    precisions = listed(spellings.PRECISIONS)
    forms = {
        **dict.fromkeys(spellings.FORMAT_STEPS, spellings.FORMAT_FORMS),
        "weight": f"`<format>-><precision>`, where a precision is {precisions}",
        "mma": f"`<precision>*<precision>`, where a precision is {precisions}",
    }
    words = dict.fromkeys(spellings.step_words(step), "")
    return Word(
        BAD_STEP_VALUE, words, partial(spellings.canonical_step, step), forms.get(step), partial(_unknown_in_step, step)
    )


def _unknown_in_step(step: str, text: str) -> tuple[UnknownWord, ...]:
    stored, _, operand = text.partition("->")
    if step == "weight" and operand in spellings.PRECISIONS:
        return unknown_words("format", stored)
    return unknown_words("format", text) if step in spellings.FORMAT_STEPS else ()


class KernelId(Text):
    label = "a kernel, `module::func`"

    def __init__(self, defines: bool = False) -> None:
        super().__init__(names="kernel", defines=defines)

    def inspect(self, node: TomlNode, key: str, checker: Checker) -> None:
        module, _, func = node.value.partition("::")
        if module and func:
            super().inspect(node, key, checker)
            return
        halves = node.value.replace(".", ":").split(":")
        remedies = [Replace("::".join(halves), is_certain=True)] if len(halves) == 2 and all(halves) else []
        message = f"{quote(node.value)} in {quote(key)} is not a kernel; write it as `module::func`"
        checker.report(BAD_KERNEL_ID, node, message, *remedies)
