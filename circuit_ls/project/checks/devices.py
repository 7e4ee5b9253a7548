"""This module checks that each device agrees with its class."""

from collections.abc import Iterator
from functools import partial

from circuit_ls.formats.devices import DEVICES, PEAK_PAIRS
from circuit_ls.formats.hardware import defines_in
from circuit_ls.formats.layout import hardware_path
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Document, Part
from circuit_ls.formats.schema.file_checks import first_line
from circuit_ls.formats.schema.findings import Code, Finding, Place, Related, Replace, finding
from circuit_ls.formats.schema.wording import quote
from circuit_ls.formats.vocabulary import NATIVE_KINDS
from circuit_ls.project.checks import check
from circuit_ls.project.checks.classes import not_found
from circuit_ls.project.snapshot import Project

_code = partial(Code, file="DEVICES.toml")

ARCH_MISMATCH = _code(
    "device-arch-mismatch",
    "A device runs the kernels that its class builds, so both name the same build target.",
    'arch = "sm_89"',
    'arch = "sm_90a"',
)
BUILD_MISMATCH = _code(
    "device-build-mismatch",
    "A class defines the macro of an `ifndef` guard exactly when its devices lack the guard's instruction. Otherwise "
    "it builds kernels that they cannot run, or leaves out kernels that they could.",
    'mma_family = "tcgen05"',
    'mma_family = "mma_sync"',
)


@check(DEVICES, gives_errors=True)
def agree_with_their_classes(project: Project, document: Document) -> Iterator[Finding]:
    for part, device in document.items("device"):
        name = device.view.node("class")
        if name is None:
            continue
        if not project.exists(hardware_path(name.value)):
            yield not_found(project, name.value, part.place(name), "class")
        elif hardware := project.document(hardware_path(name.value)):
            # A wrong class would make the build look wrong too, so only the first mismatch is reported.
            yield from [*_arch(part, device.view, hardware)] or _build(document, part, device.view, hardware)


def _arch(part: Part, device: View, hardware: Document) -> Iterator[Finding]:
    table = hardware.table("hardware")
    own, built = device.node("arch"), table and table[1].node("arch")
    if table and own and built and own.value != built.value:
        name = device.get("class")
        message = f"`arch` is {quote(own.value)}, but the class {quote(name)} builds for {quote(built.value)}"
        related = Related(table[0].place(built), "the class's `arch`")
        yield finding(ARCH_MISMATCH, part.place(own), message, (related,), (Replace(built.value),))


def _build(document: Document, part: Part, device: View, hardware: Document) -> Iterator[Finding]:
    flags = _flags(hardware)
    if flags is None or not device.checker.is_whole or not device.clean("mma_family", "native_mma", "peak_tflops"):
        return
    # A peak that disagrees with its instruction leaves in doubt what the device runs.
    if (peaks := device.child("peak_tflops")) and not peaks.clean(*PEAK_PAIRS):
        return
    defines, flags_place = flags
    family, native = device.get("mma_family"), device.get("native_mma") or {}
    runs = {f"{family}.{NATIVE_KINDS[pair]}" for pair, is_native in native.items() if is_native}
    for guard_part, guard in document.items("guard"):
        macro, polarity, requires = map(guard.view.get, ("macro", "polarity", "requires"))
        if polarity != "ifndef" or None in (macro, requires) or (macro in defines) != (requires in runs):
            continue
        if macro in defines:
            reason = f"defines {quote(macro)}, though this device runs {quote(requires)}; drop the define"
        else:
            reason = f"does not define {quote(macro)}, though this device lacks {quote(requires)}; add `-D{macro}`"
        related = (
            Related(flags_place, "the class's compiler flags"),
            Related(guard_part.place(guard.view.table.value["macro"]), "the guard"),
        )
        message = f"the class {quote(device.get('class'))} {reason}, or correct the device"
        yield finding(BUILD_MISMATCH, part.place(device.table.value["class"]), message, related)


def _flags(hardware: Document) -> tuple[frozenset[str], Place] | None:
    """Returns the macros that a class defines and their place, or None if an error may hide some."""
    table = hardware.table("build")
    if table is None:
        return (frozenset(), first_line(hardware)) if hardware.lacks("build") else None
    part, build = table
    if not build.clean("extra_nvcc_flags"):
        return None
    return defines_in(build.get("extra_nvcc_flags")), part.place(build.node("extra_nvcc_flags") or build.table.header)
