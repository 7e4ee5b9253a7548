"""This module stops planning while a registry that the plan reads has an error."""

from collections.abc import Mapping, Sequence

from circuit_ls.errors import Lines, Message, RefusedError, UserError
from circuit_ls.formats.layout import DEVICES_PATH, hardware_path
from circuit_ls.formats.records import Device, HardwareClass
from circuit_ls.formats.schema.findings import Finding, Place
from circuit_ls.formats.schema.wording import closest, did_you_mean, quote
from circuit_ls.model.model import Model
from circuit_ls.model.settings import NoDefaultError, on_class
from circuit_ls.planner.errors import BlockedError
from circuit_ls.project.blocking import class_findings, device_findings, registry_errors
from circuit_ls.project.memo import memoized
from circuit_ls.project.places import finding_lines, position
from circuit_ls.project.snapshot import Project


@memoized
def device_ids(project: Project) -> tuple[str, ...]:
    """Returns the ids in file order, with those of devices that are too broken to have figures."""
    document = project.document(DEVICES_PATH)
    return tuple(dict.fromkeys(item.id for _, item in document.items("device") if item.id)) if document else ()


def require_device(project: Project, name: str) -> None:
    """Raises an error if no device has the id. The device may still have errors of its own."""
    if name not in (known := device_ids(project)):
        # A syntax error may hide the device.
        errors = [each for each in device_findings(project, name).stopping if each.place.path == DEVICES_PATH]
        stop_at(project, errors, "nothing can be planned")
        choices = f"the devices are {', '.join(known)}" if known else "the project has none"
        raise UserError(f"there is no device {quote(name)}: {choices}{did_you_mean(closest(name, known))}")


def checked_device(project: Project, name: str) -> Device:
    """Returns the device, or raises BlockedError if it or its class has an error. A class's devices share one
    message.
    """
    require_device(project, name)
    device = next((each for each in project.devices if each.id == name), None)
    if errors := device_findings(project, name).stopping:
        if device and errors == class_findings(project, device.class_name).stopping:
            require_valid_class(project, device.class_name)
        if errors == _errors_of_every_device(project):
            require_valid_devices_file(project)
        stop_at(project, errors, f"nothing can be planned for {quote(name)}")
    if device is None:
        raise RefusedError(f"{DEVICES_PATH}: the entry of {quote(name)} cannot be read; run `circuit-ls check`")
    return device


def checked_settings(project: Project, model: Model, hardware: HardwareClass) -> Mapping[str, str]:
    try:
        return on_class(model, hardware).settings
    except NoDefaultError as error:
        path = hardware_path(hardware.name)
        found = (document := project.document(path)) and document.table("defaults")
        place = found[0].place(found[1].table.header) if found else Place(path, 0, 0)
        raise RefusedError(Message(position(project, place), ": ", error)) from None


def require_no_errors(project: Project) -> None:
    """Raises BlockedError for an error in any class or device, even one that stops no plan."""
    stop_at(project, registry_errors(project), "nothing can be planned")


def require_valid_class(project: Project, class_name: str) -> None:
    stop_at(
        project, class_findings(project, class_name).stopping, f"nothing can be planned for the class `{class_name}`"
    )


def require_valid_devices_file(project: Project) -> None:
    stop_at(project, _errors_of_every_device(project), "nothing can be planned")


def stop_at(project: Project, errors: Sequence[Finding], effect: str) -> None:
    if errors:
        count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
        lines = finding_lines(project, errors)
        raise BlockedError(Lines.of(f"{effect}, because the registries have {count}:", *lines), errors)


def _errors_of_every_device(project: Project) -> tuple[Finding, ...]:
    return device_findings(project, "").stopping  # No entry has this id.
