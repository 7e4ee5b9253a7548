"""This module says where a checkout keeps each file. All paths are relative to the root."""

DEVICES_PATH = "kernels/DEVICES.toml"
AUDIT_PATH = "kernels/circuits/ROUTING-AUDIT.md"
PAIRS_PATH = "kernels/circuits/CRITICAL_PAIRS.toml"
COPIES_PATH = "kernels/circuits/COPIES.toml"
GOLDEN_FOLDER = "kernels/circuits/plans"
CONFIG_PATH = "circuit-ls.toml"
MEASUREMENTS_PATH = "docs/kernel-perf/measurements.toml"
TRACES_FOLDER = "docs/kernel-perf/traces"


def hardware_path(class_name: str) -> str:
    return f"kernels/{class_name}/HARDWARE.toml"


def fusions_path(class_name: str) -> str:
    return f"kernels/{class_name}/common/FUSIONS.toml"


def families_path(class_name: str) -> str:
    return f"kernels/{class_name}/common/KERNEL_FAMILIES.toml"


def handwritten_path(class_name: str) -> str:
    return f"kernels/{class_name}/common/FUSED_HANDWRITTEN.toml"


def accuracy_path(class_name: str) -> str:
    return f"kernels/{class_name}/common/ACCURACY.toml"


def class_paths(class_name: str) -> tuple[str, str, str]:
    return hardware_path(class_name), fusions_path(class_name), families_path(class_name)


def folder_class(path: str) -> str:
    """Returns the class name in a path that is known to be inside a class's folder."""
    return path.split("/")[1]


def class_of(path: str) -> str | None:
    """Returns the class that owns the registry at this path, or None if the engine reads no class's registry there."""
    parts = path.split("/")
    return parts[1] if len(parts) > 2 and path in class_paths(parts[1]) else None
