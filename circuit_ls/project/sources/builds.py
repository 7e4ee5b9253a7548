"""This module finds a class's build targets, and the files that each compiles."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from circuit_ls.formats.hardware import source_suffix
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.records import Kernel
from circuit_ls.formats.schema.findings import Finding
from circuit_ls.formats.schema.wording import counted
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.ignored import not_ignored
from circuit_ls.project.sources.layers import (
    LayerName,
    TargetLayers,
    layer_of,
    name_modules,
    read_layer,
    shadow_findings,
    visible,
)
from circuit_ls.project.sources.manifests import LayoutError, layout_error, model_manifest


class BuildTarget(NamedTuple):
    class_name: str
    model: str
    quant: str

    def __str__(self) -> str:
        return "/".join(self)


class Module(NamedTuple):
    path: str
    layers: tuple[LayerName, ...]  # Includes are looked for in these layers.


@dataclass(frozen=True)
class Build:
    """A build is everything that is compiled for one target."""

    target: BuildTarget
    defines: frozenset[str]
    compiled: frozenset[str]  # These are the paths of the sources and the headers.
    modules: Mapping[str, Module] = field(hash=False)
    expected_absent: Mapping[Kernel, str] = field(hash=False)
    fallback: str | None = None  # If only the common layer is used, this says why.

    def describe(self) -> str:
        """Returns the Markdown for the report's `kernel sources` row."""
        count = counted(len(self.modules), "module")
        return f"common layer only ({count}): {self.fallback}" if self.fallback else f"`{self.target}` ({count})"


class _Toolchain(NamedTuple):
    """A toolchain is the part of HARDWARE.toml that builds depend on, so that other edits leave them cached."""

    classes: tuple[str, ...]  # The parent, if there is one, comes before the class.
    suffix: str
    defines: frozenset[str]


@memoized
def has_sources(project: Project) -> bool:
    """Returns true if some target has a module in one of its folders. A `.cu` file elsewhere does not count."""
    for class_name in project.classes:
        with suppress(LayoutError):
            toolchain = _toolchain(project, class_name)
            for model in _models(project, class_name):
                with suppress(LayoutError):
                    for quant in _quants(project, class_name, model):
                        names = (
                            *_common_names(toolchain),
                            *_leaf_names(project, BuildTarget(class_name, model, quant)),
                        )
                        if any(_has_module(project, name) for name in names):
                            return True
    return False


@memoized
def build_of(project: Project, target: BuildTarget) -> Build:
    """Returns the target's build, or else the class's common layer. Raises LayoutError if there is neither."""
    try:
        return _full_build(project, target)
    except LayoutError as error:
        return _common_build(project, target, str(error))


def class_modules(project: Project, class_name: str) -> Iterator[Mapping[str, Module] | None]:
    """Yields the modules of each of the class's targets, by name.

    If a target has errors, or there is none, it yields None and then the common layer, so that navigation still works
    in a checkout that would not build.
    """
    count, is_valid = 0, True
    for model in _models(project, class_name):
        try:
            for quant in _quants(project, class_name, model):
                count += 1
                yield _target_modules(project, BuildTarget(class_name, model, quant))
        except LayoutError:
            is_valid = False
    if not (count and is_valid):
        yield None
        with suppress(LayoutError):
            names = _common_names(_toolchain(project, class_name))
            yield _modules(TargetLayers(tuple(layer_of(project, name) for name in names), ()))


def targets_of(project: Project, class_name: str) -> list[BuildTarget]:
    """Returns the class's targets, without those that an error in HARDWARE.toml or MODEL.toml hides."""
    targets: list[BuildTarget] = []
    for model in _models(project, class_name):
        with suppress(LayoutError):
            targets += [BuildTarget(class_name, model, quant) for quant in _quants(project, class_name, model)]
    return targets


def has_target(project: Project, class_name: str, model: str) -> bool | None:
    """Returns None if an error in a manifest leaves that in doubt."""
    with suppress(LayoutError):
        return bool(_quants(project, class_name, model))
    return None


@memoized
def target_findings(project: Project, target: BuildTarget) -> tuple[Finding, ...]:
    """Returns what is wrong between the target's manifests and its files. A manifest with an error gives nothing."""
    found: list[Finding] = []
    for name in (*_common_names(_toolchain(project, target.class_name)), *_leaf_names(project, target)):
        with suppress(LayoutError):
            found += read_layer(project, name).findings
    with suppress(LayoutError):
        found += shadow_findings(_layers(project, target))
    return tuple(found)


@memoized
def _target_modules(project: Project, target: BuildTarget) -> Mapping[str, Module]:
    return _modules(_layers(project, target))


def _full_build(project: Project, target: BuildTarget) -> Build:
    class_name, model, quant = target
    defines = _toolchain(project, class_name).defines
    if model not in _models(project, class_name) or quant not in _quants(project, class_name, model):
        raise LayoutError(f"kernels/{class_name} has no `{model}/{quant}` target")
    layers = _checked_layers(project, target)
    compiled = frozenset((*visible(layers.common).values(), *visible(layers.leaf).values()))
    absent = model_manifest(project, f"kernels/{class_name}/{model}").expected_absent
    return Build(target, defines, compiled, _target_modules(project, target), absent)


def _common_build(project: Project, target: BuildTarget, why: str) -> Build:
    """Builds the common layer as the engine does: from the class's first target, without the files that it hides."""
    name, defines = target.class_name, _toolchain(project, target.class_name).defines
    first = next(_targets(project, name), None)
    if first is None:
        raise LayoutError(
            f"kernels/{name} has no target, so its kernel sources cannot be resolved; "
            f"a target is a folder kernels/{name}/<model>/ with a MODEL.toml and a <quant>/ folder"
        )
    layers = _checked_layers(project, first)
    modules = _modules(TargetLayers(layers.common, ()), without=visible(layers.leaf))
    return Build(target, defines, frozenset(visible(layers.common).values()), modules, {}, why)


def _modules(layers: TargetLayers, without: Mapping[str, str] | None = None) -> dict[str, Module]:
    stack = (*layers.common, *layers.leaf)
    paths = {name: path for name, path in visible(stack).items() if name not in (without or ())}
    names = tuple(layer.name for layer in stack)
    return {name: Module(path, names) for name, path in name_modules(paths, stack).items()}


def _checked_layers(project: Project, target: BuildTarget) -> TargetLayers:
    layers = _layers(project, target)
    if found := next(shadow_findings(layers), None):
        raise layout_error(project, found)
    return layers


def _layers(project: Project, target: BuildTarget) -> TargetLayers:
    common = _common_names(_toolchain(project, target.class_name))
    return TargetLayers(
        *(tuple(layer_of(project, each) for each in role) for role in (common, _leaf_names(project, target)))
    )


def _common_names(toolchain: _Toolchain) -> list[LayerName]:
    return [LayerName(name, "common", toolchain.suffix) for name in toolchain.classes]


def _leaf_names(project: Project, target: BuildTarget) -> list[LayerName]:
    suffix = _toolchain(project, target.class_name).suffix
    folders = _model_folders(project, target.class_name, target.model)
    return [LayerName(name, f"{model}/{target.quant}", suffix) for name, model in folders]


def _has_module(project: Project, name: LayerName) -> bool:
    try:
        return any(file.endswith(name.suffix) for file in read_layer(project, name).paths)
    except LayoutError:
        return any(file.endswith(name.suffix) for file in project.listing(name.folder).files)


def _targets(project: Project, class_name: str) -> Iterator[BuildTarget]:
    for model in _models(project, class_name):
        yield from (BuildTarget(class_name, model, quant) for quant in _quants(project, class_name, model))


@memoized
def _models(project: Project, class_name: str) -> tuple[str, ...]:
    folder = f"kernels/{class_name}"
    names = [name for name in project.listing(folder).folders if project.exists(f"{folder}/{name}/MODEL.toml")]
    return tuple(not_ignored(project, folder, names, "/")) if names else ()


@memoized
def _quants(project: Project, class_name: str, model: str) -> tuple[str, ...]:
    folders = (f"kernels/{name}/{source}" for name, source in _model_folders(project, class_name, model))
    found = (not_ignored(project, folder, project.listing(folder).folders, "/") for folder in folders)
    return tuple(sorted({quant for quants in found for quant in quants}))


def _model_folders(project: Project, class_name: str, model: str) -> list[tuple[str, str]]:
    """Returns the class and model folder of each leaf layer. Each class may redirect the model once."""
    folders: list[tuple[str, str]] = []
    for name in reversed(_toolchain(project, class_name).classes):
        model = model_manifest(project, f"kernels/{name}/{model}").kernel_source or model
        folders.insert(0, (name, model))
    return folders


@memoized
def _toolchain(project: Project, class_name: str) -> _Toolchain:
    hardware = project.hardware(class_name)
    if hardware is None:
        raise LayoutError(f"{hardware_path(class_name)} is missing or has errors")
    classes = (hardware.inherits, class_name) if hardware.inherits else (class_name,)
    return _Toolchain(classes, source_suffix(hardware.vendor), hardware.defines)
