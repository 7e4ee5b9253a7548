"""This module reads a quantization block in the compressed-tensors, ModelOpt, FP8 or MXFP4 dialect."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from circuit_ls.model.checkpoint.json_object import JsonObject, shown
from circuit_ls.model.checkpoint.matching import Pattern, PatternError
from circuit_ls.model.checkpoint.quantization import Operand, Quantization, Scheme

_LARGEST_GROUP = 2**32 - 1
_MX_GROUP = 32
_LINEAR = Pattern("any", "", "Linear")
_ROUTED_EXPERTS = Pattern("regex", r"(?:.*\.)?experts\.[0-9]+\.[^.]+$", "expert_dtype")
_REGEX_CHARACTERS = frozenset("*?[]()+^$|\\{")
_FP8 = Operand("float", 8, "tensor")
_NVFP4 = Operand("float", 4, "tensor_group", (16,))
_MXFP4 = Operand("float", 4, "group", (_MX_GROUP,), "microscaled")
ALGORITHMS = {
    "FP8": Scheme(_FP8, _FP8),
    "NVFP4": Scheme(_NVFP4, _NVFP4),
    "W4A16_NVFP4": Scheme(_NVFP4, None),
    "MXFP4": Scheme(_MXFP4, _MXFP4),
    "W4A16_MXFP4": Scheme(_MXFP4, None),
    "W4A8_MXFP4_FP8": Scheme(_MXFP4, _FP8),
}

Dialect = Callable[[str], Pattern | None]  # A dialect returns None for an entry that can match no module.
_Rules = list[tuple[Pattern, Scheme]]


def read_quantization(block: JsonObject) -> Quantization:
    """Reads the rules of a quantization block. An unknown method gives no rules."""
    body, method = body_of(block), _method(block)
    try:
        if method == "fp8" and _is_from_modelopt(block) and body.values.get("quant_algo") == "MIXED_PRECISION":
            return _compiled(replace(_modelopt(body), base=_compiled(_fp8(body))))
        return _compiled(_READERS[method](body)) if method in _READERS else Quantization()
    except PatternError as error:
        raise body.refusal_at(f"in the quantization block, {error}") from None


def ignore_dialect(block: JsonObject) -> tuple[Dialect, tuple[str, ...]]:
    """Returns the dialect of the block's ignore list, and the keys that hold the list."""
    return _IGNORE_LISTS.get(_method(block), (lambda _: None, ()))


def method_name(block: JsonObject) -> str:
    values = body_of(block).values
    return " ".join(shown(values[key]) for key in ("quant_method", "quant_algo") if key in values) or "not stated"


def kv_cache_type(block: JsonObject) -> str | None:
    """Returns the KV-cache type that the block states, or None. Raises an error for any type but FP8."""
    for key in ("kv_cache_scheme", "kv_cache_quant_algo"):
        for holder in (block, body_of(block)):
            if (stated := holder.values.get(key)) is None:
                continue
            is_scheme = isinstance(stated, dict) and (stated.get("num_bits"), stated.get("type")) == (8, "float")
            if not (is_scheme or stated == "FP8"):
                raise holder.mismatch(
                    key, '"FP8" or an 8-bit float scheme, the only cache that a checkpoint can declare'
                )
            return "fp8"
    return None


def body_of(block: JsonObject) -> JsonObject:
    return block.child("quantization") if isinstance(block.values.get("quantization"), dict) else block


def _method(block: JsonObject) -> str:
    body = body_of(block)
    method = body.get("quant_method", str) or block.get("quant_method", str)
    return method or ("modelopt" if _is_from_modelopt(block) or "quant_algo" in body.written else "")


def _compiled(quantization: Quantization) -> Quantization:
    """Compiles the patterns now, so that a bad one is reported while its place is still known."""
    quantization.targets, quantization.ignore_list  # noqa: B018
    return quantization


def _is_from_modelopt(block: JsonObject) -> bool:
    producer = block.values.get("producer")
    return isinstance(producer, dict) and str(producer.get("name")).lower() == "modelopt"


def _ignored(body: JsonObject, method: str) -> tuple[Pattern, ...]:
    dialect, keys = _IGNORE_LISTS[method]
    for key in keys:
        if dialect is _fp8_entry and not all(text.strip() for text in body.strings(key)):
            raise body.refusal(key, "has a blank entry")
    return _patterns(dialect, (text for key in keys for text in body.strings(key)))


def _patterns(dialect: Dialect, texts: Iterable[str]) -> tuple[Pattern, ...]:
    return tuple(filter(None, map(dialect, texts)))


def _groups(body: JsonObject, dialect: Dialect) -> _Rules:
    groups, rules = body.optional_child("config_groups"), _Rules()
    for name in sorted(groups.values) if groups else ():
        assert groups is not None
        group = groups.child(name)
        # ModelOpt leaves the targets out where one group covers the model.
        is_for_all = dialect is _modelopt_entry and len(groups.values) == 1 and not group.strings("targets")
        targets = [_LINEAR.written] if is_for_all else group.strings("targets")
        if not targets:
            raise group.mismatch("targets", "a list of one or more modules")
        label = str(group.values.get("format") or body.values.get("format") or body.values.get("quant_algo") or "")
        scheme = _scheme(group, label.lower())
        rules += [(target, scheme) for target in _patterns(dialect, targets)]
    return rules


def _scheme(group: JsonObject, label: str) -> Scheme:
    """Reads the scheme of one config group. `label` is the exporter's name for the format."""
    weight = _operand(group.child("weights"), label)
    inputs = group.child("input_activations") if group.get("input_activations", dict) else None
    activation = _operand(inputs, label) if inputs else None
    if weight.granularity != "unstated" or label not in ("", "fp8", "mixed_precision", "float-quantized"):
        return Scheme(weight, activation)
    # A plain FP8 export names no strategy, and has one scale for each weight and each static input.
    if inputs and activation and activation.granularity == "unstated" and not inputs.values.get("dynamic"):
        activation = activation._replace(meant="tensor")
    return Scheme(weight._replace(meant="tensor"), activation)


def _operand(operand: JsonObject, label: str) -> Operand:
    bits = operand.integer("num_bits", 1, 16)
    kind = operand.values.get("type", "int")
    if kind not in ("float", "int"):
        raise operand.mismatch("type", '"float" or "int"')
    dynamic = operand.values.get("dynamic", False)
    if not isinstance(dynamic, bool) and dynamic != "local":
        raise operand.mismatch("dynamic", 'true, false or "local"')
    strategy = operand.get("strategy", str)
    if strategy is None and "group_size" not in operand.values:
        return Operand(kind, bits, "unstated")
    if strategy in (None, "group", "tensor_group"):
        size = operand.integer("group_size", 1, _LARGEST_GROUP)
        meant = "microscaled" if kind == "float" and _is_microscaled(operand, label) else None
        return Operand(kind, bits, strategy or "tensor_group", (size,), meant)
    if strategy == "block":
        return Operand(kind, bits, strategy, _block_sizes(operand, "block_structure"))
    if strategy in ("tensor", "channel", "token"):
        return Operand(kind, bits, strategy)
    raise operand.mismatch("strategy", "tensor, channel, token, group, tensor_group or block")


def _is_microscaled(operand: JsonObject, label: str) -> bool:
    """Returns true for an MX format, which has one exponent byte per group and, unlike NVFP4, no tensor scale."""
    bits, size, strategy = map(operand.values.get, ("num_bits", "group_size", "strategy"))
    if f"mxfp{bits}" in label or any(name in str(operand.values.get("scale_dtype")) for name in ("uint8", "e8m0")):
        return True
    return (bits, size) == (4, _MX_GROUP) and strategy != "tensor_group" and "nvfp4" not in label


def _block_sizes(holder: JsonObject, key: str) -> tuple[int, ...]:
    sizes = holder.require(key, list)
    if len(sizes) != 2 or not all(type(size) is int and 1 <= size <= _LARGEST_GROUP for size in sizes):
        raise holder.mismatch(key, "two whole numbers from 1")
    return tuple(sizes)


def _compressed_tensors(body: JsonObject) -> Quantization:
    return Quantization(tuple(_groups(body, _compressed_tensors_entry)), _ignored(body, "compressed-tensors"))


def _compressed_tensors_entry(text: str) -> Pattern | None:
    if text.startswith("re:"):
        return Pattern("regex", text.removeprefix("re:"), text)
    if "." not in text and text[:1].isupper():
        return _LINEAR if text == _LINEAR.written else None
    return Pattern("exact", text, text)


def _modelopt_entry(text: str) -> Pattern:
    if text == _LINEAR.written:
        return _LINEAR
    return Pattern("glob" if "*" in text or "?" in text else "exact", text, text)


def _modelopt(body: JsonObject) -> Quantization:
    rules, unknown = _Rules(), []
    layers = body.optional_child("quantized_layers")
    for name, layer in ((name, layers.child(name)) for name in layers.values) if layers else ():
        if scheme := _algorithm(layer):
            rules.append((Pattern("exact", name, name), scheme))
        else:
            unknown.append((name, layer.require("quant_algo", str)))
    rules += _groups(body, _modelopt_entry)
    if not (rules or unknown) and "quant_algo" in body.values:
        if body.values["quant_algo"] == "MIXED_PRECISION":
            raise body.refusal("quant_algo", "is MIXED_PRECISION, but no layer or group gives an algorithm")
        rules = [(_LINEAR, scheme)] if (scheme := _algorithm(body)) else []
    return Quantization(tuple(rules), _ignored(body, "modelopt"), tuple(unknown))


def _algorithm(holder: JsonObject) -> Scheme | None:
    scheme = ALGORITHMS.get(holder.require("quant_algo", str))
    if scheme is None or not scheme.weight.sizes or "group_size" not in holder.values:
        return scheme
    weight = scheme.weight._replace(sizes=(holder.integer("group_size", 1, _LARGEST_GROUP),))
    return Scheme(weight, weight if scheme.activation == scheme.weight else scheme.activation)


def _fp8(body: JsonObject) -> Quantization:
    scaling = body.values.get("activation_scheme", "dynamic")
    if scaling not in ("dynamic", "static"):
        raise body.mismatch("activation_scheme", '"dynamic" or "static"')
    block = _block_sizes(body, "weight_block_size") if "weight_block_size" in body.values else ()
    weight = activation = _FP8
    if not body.get("weight_per_tensor", bool) and block:
        weight = Operand("float", 8, "block", block)
    if not body.get("act_per_tensor", bool) and scaling == "dynamic":
        activation = Operand("float", 8, "group" if block else "token", block[1:])
    for key, only in (("scale_fmt", "ue8m0"), ("expert_dtype", "fp4")):
        if body.values.get(key, only) != only:
            raise body.mismatch(key, f'"{only}" or absent')
    experts = [(_ROUTED_EXPERTS, Scheme(_MXFP4, activation))] if "expert_dtype" in body.values else []
    listed = Quantization((*experts, (_LINEAR, Scheme(weight, activation))), _ignored(body, "fp8"))
    # The method quantizes only linear layers, and does not count the head as one.
    return replace(listed, ignored=(*listed.ignored, _fp8_entry("lm_head"))) if listed.scheme("lm_head") else listed


def _mxfp4(body: JsonObject) -> Quantization:
    return Quantization(((_LINEAR, Scheme(_MXFP4, None)),), _ignored(body, "mxfp4"))


def _fp8_entry(text: str) -> Pattern:
    if _REGEX_CHARACTERS.isdisjoint(text):
        return Pattern("dotted", text, text)
    return Pattern("regex", rf"(?:{text})(?:\.|$)", text)


_READERS = {"compressed-tensors": _compressed_tensors, "modelopt": _modelopt, "fp8": _fp8, "mxfp4": _mxfp4}
_IGNORE_LISTS: dict[str, tuple[Dialect, tuple[str, ...]]] = {
    "compressed-tensors": (_compressed_tensors_entry, ("ignore",)),
    "modelopt": (_modelopt_entry, ("ignore", "exclude_modules")),
    "fp8": (_fp8_entry, ("modules_to_not_convert", "ignored_layers")),
    "mxfp4": (_fp8_entry, ("modules_to_not_convert",)),
}
