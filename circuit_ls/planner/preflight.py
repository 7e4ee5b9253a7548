"""What must hold before anything is planned: no error in what it reads, and figures that give a number."""

from collections.abc import Iterator, Mapping, Sequence

from circuit_ls.errors import RefusedError
from circuit_ls.formats.devices import PEAK_PAIRS, PLANNED_PEAKS, is_usable
from circuit_ls.formats.layout import DEVICES_PATH, hardware_path
from circuit_ls.formats.records import Device, HardwareClass, Roofline
from circuit_ls.formats.schema.checking import View
from circuit_ls.formats.schema.document import Part
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.wording import fault_lines, quote
from circuit_ls.limits import LARGEST_FIGURE, SMALLEST_FIGURE
from circuit_ls.model.model import Model
from circuit_ls.model.settings import NoDefaultError, on_class
from circuit_ls.planner.errors import BlockedError
from circuit_ls.planner.kernels.available import no_families
from circuit_ls.project.blocking import class_faults, device_faults, registry_errors
from circuit_ls.project.places import described, position
from circuit_ls.project.roofline import Basis, basis_of
from circuit_ls.project.snapshot import Project

_DEVICE_FIGURES = ("memory_bandwidth_gbps", "memory_gb_datasheet", "memory_gib_visible", "usable_fraction")


def require_no_errors(project: Project) -> None:
    """In any class or device, also those that stop no plan."""
    stop_at(project, registry_errors(project), "nothing can be planned")


def require_sound_class(project: Project, class_name: str) -> None:
    stop_at(project, class_faults(project, class_name).stopping, f"nothing can be planned for the class `{class_name}`")


def require_sound_device(project: Project, device_id: str) -> None:
    """The message names the class if the fault is the class's, so that its devices all give the same one."""
    if errors := device_faults(project, device_id).stopping:
        device = next((each for each in project.devices if each.id == device_id), None)
        if device and errors == class_faults(project, device.class_name).stopping:
            require_sound_class(project, device.class_name)
        if errors == _errors_of_every_device(project):
            require_sound_devices_file(project)
        stop_at(project, errors, f"nothing can be planned for {quote(device_id)}")


def require_sound_devices_file(project: Project) -> None:
    stop_at(project, _errors_of_every_device(project), "nothing can be planned")


def _errors_of_every_device(project: Project) -> tuple[Finding, ...]:
    return device_faults(project, "").stopping  # No entry has this id.


def stop_at(project: Project, errors: Sequence[Finding], effect: str) -> None:
    if errors:
        count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
        lines = fault_lines(errors, lambda each: described(project, each))
        raise BlockedError("\n".join([f"{effect}, because the registries have {count}:", *lines]), errors)


def checked_basis(project: Project, device: Device) -> Basis:
    basis = basis_of(project, device)
    if basis is None:
        raise no_families(device.class_name)
    for part, table, key in _figures(project, device, basis):
        node = table.table.value.get(key)
        if node is None or (node.value == 0 and key in PEAK_PAIRS):
            continue
        if not is_usable(node.value):
            raise RefusedError(
                f"{position(project, part.place(node))}: `{key}` is {node.value}, which gives no estimate for the "
                f"device `{device.id}`; it must be above 0, between {SMALLEST_FIGURE:g} and {LARGEST_FIGURE:g}"
            )
    return basis


def checked_settings(project: Project, model: Model, hardware: HardwareClass) -> Mapping[str, str]:
    try:
        return on_class(model, hardware).settings
    except NoDefaultError as error:
        path = hardware_path(hardware.name)
        found = (document := project.document(path)) and document.table("defaults")
        place = found[0].place(found[1].table.header) if found else Place(path, 0, 0)
        raise RefusedError(f"{position(project, place)}: {error}") from None


def _figures(project: Project, device: Device, basis: Basis) -> Iterator[tuple[Part, View, str]]:
    devices = project.document(DEVICES_PATH)
    for part, item in devices.items("device") if devices else ():
        if item.id == device.id and (peaks := item.view.child("peak_tflops")):
            yield from ((part, item.view, key) for key in _DEVICE_FIGURES)
            yield from ((part, peaks, key) for key in PLANNED_PEAKS)
    if basis.measured is not None:
        for part, item in project.family_documents(device.class_name)[-1].items("roofline"):
            yield from ((part, item.view, key) for key in Roofline._fields)
