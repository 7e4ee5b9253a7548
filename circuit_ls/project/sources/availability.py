"""This module says whether a device can run a kernel of a build, and if not, why."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from circuit_ls.formats.records import Device, Guard, Kernel
from circuit_ls.project.snapshot import Project
from circuit_ls.project.sources.builds import Build
from circuit_ls.project.sources.kernels import Presence, compiled_presence, module_limit_hiding, planned_presence


class Reason(StrEnum):
    NOT_COMPILED = "not_compiled"
    EXPECTED_ABSENT = "expected_absent"
    COMPILED_OUT = "compiled_out"
    NOT_NATIVE = "not_native"


class Absence(NamedTuple):
    reason: Reason
    macro: str | None = None  # This is set for COMPILED_OUT.
    requires: str | None = None  # This is set for COMPILED_OUT and NOT_NATIVE.
    note: str | None = None  # For EXPECTED_ABSENT, this is the text in MODEL.toml.

    def __str__(self) -> str:
        match self.reason:
            case Reason.NOT_COMPILED:
                return "not compiled for this class"
            case Reason.EXPECTED_ABSENT:
                return f"expected absent: {' '.join((self.note or '').split())}"
            case Reason.COMPILED_OUT:
                return f"compiled out by -D{self.macro} (needs {self.requires})"
            case Reason.NOT_NATIVE:
                return f"needs {self.requires}, which this device lacks"


class DeviceKernels:
    """This class says which kernels of a build a device can run.

    It reads through the project, so no memoized result may hold it. A module is read when one of its kernels is first
    asked for, which may raise UnreadableFileError.
    """

    def __init__(self, project: Project, build: Build, device: Device, guards: Iterable[Guard]) -> None:
        self.build = build
        self._project = project
        self._device = device
        self._guards = tuple(guards)

    def guard(self, kernel: Kernel) -> Guard | None:
        presence = self._planned(kernel)
        return presence.guard(self._guards) if presence else None

    def absence(self, kernel: Kernel) -> Absence | None:
        """Returns why the engine's planner finds the kernel unavailable, or None if it is available."""
        return self._absence(kernel, self._planned(kernel))

    def difference(self, kernel: Kernel) -> str | None:
        """Returns a sentence for the report if nvcc and the engine's planner disagree about the kernel, or else None.

        There is one too if a size limit keeps that from being known.
        """
        module = self.build.modules.get(kernel.module)
        if module is None:
            return None
        if limit := module_limit_hiding(self._project, module, kernel.func):
            return f"Whether nvcc compiles `{kernel}` is not known: {limit}."
        planned = self.absence(kernel)
        compiled = self._absence(kernel, compiled_presence(self._project, module, kernel.func))
        if planned and not compiled:
            return (
                f"nvcc compiles `{kernel}` from `{module.path}`, but the engine's planner does not see that in the "
                "file's text, so this plan goes without it."
            )
        if compiled and not planned:
            return (
                f"The engine's planner takes `{kernel}` as present in `{module.path}`, and so does this plan, "
                f"but as nvcc reads the file it is absent ({compiled})."
            )
        return None

    def _planned(self, kernel: Kernel) -> Presence | None:
        module = self.build.modules.get(kernel.module)
        return planned_presence(self._project, module.path, kernel.func) if module else None

    def _absence(self, kernel: Kernel, presence: Presence | None) -> Absence | None:
        if presence is None:
            return Absence(Reason.NOT_COMPILED)
        if kernel in self.build.expected_absent:
            return Absence(Reason.EXPECTED_ABSENT, note=self.build.expected_absent[kernel])
        guard = presence.guard(self._guards)
        if guard is None:
            return None
        if guard.polarity == "ifndef" and guard.macro in self.build.defines:
            return Absence(Reason.COMPILED_OUT, guard.macro, guard.requires)
        return None if self._device.runs(guard.requires) else Absence(Reason.NOT_NATIVE, requires=guard.requires)
