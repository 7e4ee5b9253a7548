"""The keys of KERNEL.toml and MODEL.toml that decide what is compiled. Other keys are left alone."""

import tomllib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from circuit_ls.errors import RefusedError
from circuit_ls.project.files import Files, UnreadableFileError
from circuit_ls.registry.model import Kernel


class LayoutError(RefusedError):
    """A fault in the folders or manifests of the kernel sources. The message starts with the place."""


class KernelManifest(NamedTuple):
    uses: tuple[str, ...]
    renames: Mapping[str, str]
    shadows: Mapping[str, str]


class ModelManifest(NamedTuple):
    kernel_source: str | None
    expected_absent: Mapping[Kernel, str]


def kernel_manifest(files: Files, folder: str) -> KernelManifest:
    path = f"{folder}/KERNEL.toml"
    return _kernel_manifest(path, _text(files, path))


def model_manifest(files: Files, folder: str) -> ModelManifest:
    path = f"{folder}/MODEL.toml"
    return _model_manifest(path, _text(files, path))


def _text(files: Files, path: str) -> str:
    try:
        return files.read(path) or ""
    except UnreadableFileError as error:
        raise LayoutError(str(error)) from None


@lru_cache(maxsize=512)
def _kernel_manifest(path: str, text: str) -> KernelManifest:
    data: Any = tomllib.loads(text)
    return KernelManifest(
        tuple(data.get("sources", {}).get("use", ())), data.get("modules", {}), data.get("shadow", {})
    )


@lru_cache(maxsize=512)
def _model_manifest(path: str, text: str) -> ModelManifest:
    data: Any = tomllib.loads(text)
    absent = {
        Kernel(module, func): why.strip()
        for module, table in data.get("expected_absent", {}).items()
        for func, why in table.items()
    }
    return ModelManifest(data.get("model", {}).get("kernel_source"), absent)
