"""This module finds the kernels that a device has for one target, and the families that they make up."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from circuit_ls.errors import RefusedError
from circuit_ls.formats.layout import families_path
from circuit_ls.formats.records import Device, Discover, Family, Kernel, LegacyPath, Manifest, Point
from circuit_ls.planner.kernels.families import CompiledFamily, Families
from circuit_ls.planner.kernels.instructions import FP4_KIND
from circuit_ls.project.discovery import glob_matches, macro_finds
from circuit_ls.project.files import Files
from circuit_ls.project.memo import memoized, memoized_last
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.availability import Absence, DeviceKernels
from circuit_ls.project.sources.builds import Build, BuildTarget, build_of, has_sources

_BUILDS_KEPT = 256


@dataclass(frozen=True)
class AvailableKernels:
    """These are the kernels of one build. The value stays equal after an edit of the sources that changes no kernel."""

    families: Families
    legacy_paths: tuple[LegacyPath, ...]
    has_pipelines: bool
    sources: str | None = None  # This says what is compiled. Without sources, every kernel counts as present.
    absences: Mapping[Kernel, Absence] = field(default_factory=dict)
    fp4_kernels: frozenset[Kernel] = frozenset()  # These are present, and are guarded as needing the FP4 instruction.

    def __hash__(self) -> int:
        return hash(self.sources)

    def describe(self) -> str:
        return self.sources or "none in this checkout, so every kernel is taken as present"


@memoized
def declared_kernels(project: Project, class_name: str) -> AvailableKernels:
    """Takes every kernel of the class's families as present, as an offline plan does."""
    manifest = _manifest(project, class_name)
    members = tuple(
        CompiledFamily(replace(family, description="", evidence=()), family.points) for family in manifest.families
    )
    families = Families(members, {family.id: family.evidence for family in manifest.families})
    has_pipelines = any(family.pipeline is not None for family in manifest.families)
    return AvailableKernels(families, manifest.legacy_paths, has_pipelines)


def available_kernels(project: Project, target: BuildTarget, device: Device) -> AvailableKernels:
    if not has_sources(project):
        return declared_kernels(project, target.class_name)
    # Devices with the same instructions get the same kernels from a build, so they share one result.
    first = next(each for each in project.devices if instructions(each) == instructions(device))
    return _compiled_kernels(project, target, first.id)


def instructions(device: Device) -> tuple[str, ...]:
    return device.mma_family, *device.native_kinds


def device_kernels(project: Project, target: BuildTarget, device: Device) -> DeviceKernels:
    return DeviceKernels(project, build_of(project, target), device, project.guards)


def no_families(class_name: str) -> RefusedError:
    return RefusedError(f"the class `{class_name}` has no {families_path(class_name)}, and inherits none")


@memoized_last(_BUILDS_KEPT)
def _compiled_kernels(project: Project, target: BuildTarget, device_id: str) -> AvailableKernels:
    device = next(each for each in project.devices if each.id == device_id)
    kernels, named = device_kernels(project, target, device), _named_kernels(project, target.class_name)
    absences = {kernel: absence for kernel in named if (absence := kernels.absence(kernel))}
    fp4_guards = [
        each for each in project.guards if each.requires.endswith(f".{FP4_KIND}") and device.runs(each.requires)
    ]
    fp4_kernels = [each for each in named if fp4_guards and each not in absences and kernels.guard(each) in fp4_guards]

    def exists(compiled: CompiledFamily) -> bool:
        listed = compiled.family.kernels
        return not listed or (bool(compiled.points) and not all(kernel in absences for kernel in listed))

    declared = declared_kernels(project, target.class_name)
    families = Families(tuple(filter(exists, _compiled_families(project, target))), declared.families.evidence)
    sources = kernels.build.describe()
    return replace(declared, families=families, sources=sources, absences=absences, fp4_kernels=frozenset(fp4_kernels))


@memoized_last(_BUILDS_KEPT)
def _compiled_families(project: Project, target: BuildTarget) -> tuple[CompiledFamily, ...]:
    chain, base = project.planning_chain(target.class_name), _manifest(project, target.class_name).hardware
    points = _CompiledPoints(project.files, build_of(project, target), chain, base)
    members = declared_kernels(project, target.class_name).families.members
    return tuple(CompiledFamily(family, points.of(family)) for family, _ in members)


@memoized
def _named_kernels(project: Project, class_name: str) -> tuple[Kernel, ...]:
    of_rules = {kernel for rule in project.rule_set(class_name).rules for kernel in rule.kernels}
    of_families = {kernel for family in _manifest(project, class_name).families for kernel in family.kernels}
    return tuple(sorted(of_rules | of_families))


def _manifest(project: Project, class_name: str) -> Manifest:
    manifest = project.manifest(class_name)
    if manifest is None:
        raise no_families(class_name)
    return manifest


class _CompiledPoints:
    """This finds the points of a family that a build compiles, and those that the class's own sources add.

    `base` is the class whose folder the manifest's paths name.
    """

    def __init__(self, files: Files, build: Build, chain: Sequence[str], base: str) -> None:
        self._files, self._build, self._base = files, build, base
        self._module_paths = {module.path for module in build.modules.values()}
        self._other_classes = [name for name in chain if name != base]
        folders = tuple(f"kernels/{name}/" for name in chain)
        self._names = {posixpath.basename(path) for path in build.compiled if path.startswith(folders)}

    def of(self, family: Family) -> tuple[Point, ...]:
        points = [point for point in family.points if any(map(self._is_compiled, point.files))]
        finds = [
            find for recipe in family.discover for name in self._other_classes for find in self._finds(recipe, name)
        ]
        for values, path in sorted(finds, key=lambda find: (sorted(find[0].items()), find[1])):
            if not any(path in point.files for point in points):
                points.append(Point(values, "copy", (path,), None, {}))
        return tuple(points)

    def _is_compiled(self, path: str) -> bool:
        return (
            not path.startswith("kernels/") or path in self._build.compiled or posixpath.basename(path) in self._names
        )

    def _finds(self, recipe: Discover, class_name: str) -> Iterator[tuple[Mapping[str, str], str]]:
        path = (recipe.glob or recipe.file or "").replace(f"kernels/{self._base}/", f"kernels/{class_name}/", 1)
        if recipe.kind == "file":
            yield from ((recipe.values, file) for file in self._build.compiled if glob_matches(path, file))
        elif path in self._module_paths:
            yield from ((values, path) for values in macro_finds(recipe, self._files.read(path) or ""))
