"""This module says whether a CUDA module has a kernel, both as the engine's planner reads it and as nvcc does."""

import posixpath
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from circuit_ls.formats.records import Guard, Kernel
from circuit_ls.formats.schema.findings import Place
from circuit_ls.project.files import normalize
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import BuildTarget, Module, build_of, class_modules, has_sources
from circuit_ls.project.sources.conditions import MacroTest
from circuit_ls.project.sources.cuda import CudaText
from circuit_ls.project.sources.layers import LayerName, layer_of, visible
from circuit_ls.project.sources.manifests import LayoutError
from circuit_ls.project.sources.preprocessor import ModuleKernels, kernels_of
from circuit_ls.project.sources.tokens import SourceText


class Presence(NamedTuple):
    """This record says that a module has a kernel. It holds no offsets, so a new comment leaves it equal."""

    tests: tuple[tuple[MacroTest, ...], ...]  # Each definition has the tests around it, starting with the innermost.

    def guard(self, guards: Iterable[Guard]) -> Guard | None:
        """Returns the guard of the first definition, or None if any definition is unguarded."""
        by_test = {MacroTest(guard.macro, guard.polarity): guard for guard in reversed(tuple(guards))}
        found = [next((by_test[test] for test in tests if test in by_test), None) for tests in self.tests]
        return found[0] if found and all(found) else None


class _Reading(NamedTuple):
    kernels: ModuleKernels
    included: frozenset[tuple[str, str]]  # Each pair is the name in an `#include` and the path that it led to.


@memoized
def planned_presence(project: Project, path: str, func: str) -> Presence | None:
    """Finds a kernel in the module's own text, as the engine's planner does. Raises UnreadableFileError."""
    text = _cuda_text(project, path)
    offsets = list(text.definitions(func))
    if text.pastes_tokens:
        found = _reading(project, path, ()).kernels.definitions.get(func, ())
        offsets += [each.start for each in found if each.is_pasted_in_declaration]
    return Presence(tuple(map(text.tests_at, sorted(offsets)))) if offsets or text.mentions(func) else None


@memoized
def compiled_presence(project: Project, module: Module, func: str) -> Presence | None:
    """Finds a kernel as nvcc would. If the module cannot be followed to its end, a mention of the name counts."""
    found = module_kernels(project, module)
    if func in found.definitions:
        return Presence(tuple(each.tests for each in found.definitions[func]))
    return None if found.is_complete else planned_presence(project, module.path, func)


def module_kernels(project: Project, module: Module) -> ModuleKernels:
    """Returns a module's kernels. Most includes are beside the module, so one reading usually serves every class."""
    alone, in_layers = _reading(project, module.path, ()), _files_by_name(project, module.layers)
    if alone.kernels.missing_includes or any(in_layers.get(name, path) != path for name, path in alone.included):
        return _reading(project, module.path, module.layers).kernels
    return alone.kernels


@memoized
def class_compiles(project: Project, class_name: str, kernel: Kernel) -> bool | None:
    """Returns whether nvcc emits the kernel for some target of the class, or None if that cannot be determined."""
    if not has_sources(project):
        return None
    verdict: bool | None = False
    for modules in class_modules(project, class_name):
        emits = None if modules is None else _emits(project, modules.get(kernel.module), kernel.func)
        if emits:
            return True
        verdict = None if emits is None else verdict
    return verdict


@memoized
def class_defines(project: Project, class_name: str, kernel: Kernel) -> bool:
    """Returns true if a source of the class defines the kernel, even one that a later layer hides from every target."""
    modules = _modules_named(project, class_name, kernel.module) if has_sources(project) else ()
    versions = {
        Module(path, module.layers)
        for module in modules
        for layer in module.layers
        if (path := layer_of(project, layer).paths.get(posixpath.basename(module.path)))
    }
    return any(_emits(project, each, kernel.func) for each in versions)


def target_compiles(project: Project, target: BuildTarget, kernel: Kernel) -> bool | None:
    """Returns whether nvcc emits the kernel for one target, or None if that cannot be determined."""
    try:
        build = build_of(project, target) if has_sources(project) else None
    except LayoutError:
        return None
    if build is None:
        return None
    verdict = _emits(project, build.modules.get(kernel.module), kernel.func)
    return verdict if verdict or not build.fallback else None


@memoized
def compiled_kernels(project: Project, class_name: str, module: str) -> tuple[Kernel, ...]:
    """Returns the kernels that any target of the class has in a module of this name."""
    modules = _modules_named(project, class_name, module)
    names = {name for each in modules for name in module_kernels(project, each).definitions}
    return tuple(Kernel(module, name) for name in sorted(names))


@memoized
def limit_hiding(project: Project, class_name: str, kernel: Kernel) -> str | None:
    """Returns the sentence about a limit that stopped the search for the kernel in one of the class's modules."""
    modules = _modules_named(project, class_name, kernel.module)
    return min(filter(None, (module_limit_hiding(project, each, kernel.func) for each in modules)), default=None)


@memoized
def module_limit_hiding(project: Project, module: Module, func: str) -> str | None:
    """Returns that sentence for one module. It holds no offset, so a comment in the module outdates no plan."""
    found = module_kernels(project, module)
    return None if func in found.definitions else found.past_limit


def entry_points(project: Project, class_name: str, kernel: Kernel) -> list[Place]:
    """Returns the places that define the kernel, in all of the class's targets."""
    modules = _modules_named(project, class_name, kernel.module)
    found = (each for module in modules for each in module_kernels(project, module).definitions.get(kernel.func, ()))
    return sorted({Place(each.path, each.start, each.end) for each in found})


def _modules_named(project: Project, class_name: str, name: str) -> set[Module]:
    return {modules[name] for modules in class_modules(project, class_name) if modules and name in modules}


def _emits(project: Project, module: Module | None, func: str) -> bool | None:
    if module is None:
        return False
    found = module_kernels(project, module)
    return func in found.definitions or (False if found.is_complete else None)


@memoized
def _files_by_name(project: Project, layers: tuple[LayerName, ...]) -> Mapping[str, str]:
    return visible([layer_of(project, name) for name in layers])


@memoized
def _reading(project: Project, path: str, layers: tuple[LayerName, ...]) -> _Reading:
    """Reads a module. An include finds the latest layer's header of that name before one beside the includer."""
    in_layers, included = _files_by_name(project, layers), set()

    def include(includer: str, written: str) -> SourceText | None:
        name = posixpath.normpath(written)
        beside = normalize(posixpath.join(posixpath.dirname(includer), name))
        others = (normalize(posixpath.join(layer.folder, name)) for layer in reversed(layers))
        paths = filter(None, (in_layers.get(name), beside, *others))
        if header := next(filter(None, (_source_text(project, each) for each in paths)), None):
            included.add((name, header.path))
        return header

    source = _source_text(project, path)
    kernels = kernels_of(source, include) if source else ModuleKernels({}, (), is_complete=False)
    return _Reading(kernels, frozenset(included))


@memoized
def _source_text(project: Project, path: str) -> SourceText | None:
    text = project.answer(path)
    return SourceText(path, text) if isinstance(text, str) else None


@memoized
def _cuda_text(project: Project, path: str) -> CudaText:
    return CudaText(project.files.read(path) or "")
