"""This module finds a checkpoint's config files in a folder, the project, the Hugging Face cache or on the hub."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from circuit_ls.errors import UserError
from circuit_ls.model.checkpoint.json_object import JsonObject, parse_object
from circuit_ls.project.contents import files_at
from circuit_ls.project.files import UnreadableFileError, read_named
from circuit_ls.project.memo import memoized
from circuit_ls.project.snapshot import Project

CONFIG = "config.json"
SIDECAR = "hf_quant_config.json"
CONFIG_FOLDERS = ("kernels/circuits/configs", "crates/circuit/tests/fixtures/checkpoints")

_HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_CACHE_PREFIX = "models--"


class Checkpoint(NamedTuple):
    id: str
    config: JsonObject
    sidecar: JsonObject | None  # This is hf_quant_config.json, if there is one.


@memoized
def checkpoint_folders(project: Project, root: str = "") -> dict[str, str]:
    """Maps each checkpoint id, in sorted order, to the folder of its config.json. `root` is "" or `BUILT_IN`."""
    files, found = files_at(project, root), dict[str, str]()
    for parent in CONFIG_FOLDERS:
        for name in files.listing(parent).folders:
            if (checkpoint_id := _id_of_folder(name)) and CONFIG in files.listing(f"{parent}/{name}").files:
                found.setdefault(checkpoint_id, f"{parent}/{name}")
    return dict(sorted(found.items()))


@memoized
def from_project(project: Project, checkpoint_id: str, root: str = "") -> Checkpoint | None:
    files, folder = files_at(project, root), checkpoint_folders(project, root).get(checkpoint_id)
    if folder is None:
        return None
    config, sidecar = (_parsed(path, files.read(path)) for path in (f"{folder}/{CONFIG}", f"{folder}/{SIDECAR}"))
    return Checkpoint(checkpoint_id, config, sidecar) if config else None


def config_path(argument: str) -> Path | None:
    """Returns the config file that the argument names, if it is a path to one or to its folder."""
    path = str(_absolute(argument))
    candidates = (f"{path}/{CONFIG}", path) if argument else ()
    return next((Path(candidate) for candidate in candidates if os.path.isfile(candidate)), None)  # noqa: PTH113


def _absolute(argument: str) -> Path:
    """Returns an absolute path by way of `os.path`, which unlike Path never raises on an odd name."""
    return Path(os.path.abspath(os.path.expanduser(argument)))  # noqa: PTH100, PTH111


def is_folder(argument: str) -> bool:
    return os.path.isdir(os.path.expanduser(argument))  # noqa: PTH111, PTH112


def is_cached(config: Path) -> bool:
    return config.is_relative_to(_cache_folder())


def id_of_path(config: Path) -> str:
    parts = (config.parent if config.name == CONFIG else config.with_suffix("")).parts[1:] or (CONFIG,)
    cached = (_id_of_folder(part.removeprefix(_CACHE_PREFIX)) for part in parts if part.startswith(_CACHE_PREFIX))
    return next(filter(None, cached), None) or _id_of_folder(parts[-1]) or "/".join(parts[-2:])


def from_path(config: Path, checkpoint_id: str) -> Checkpoint:
    parsed = _read_path(config)
    if parsed is None:
        raise UnreadableFileError(str(config), "there is no such file")
    return Checkpoint(checkpoint_id, parsed, _read_path(config.with_name(SIDECAR)))


def from_cache(checkpoint_id: str) -> Checkpoint | None:
    """Finds a checkpoint in the Hugging Face cache. It reads the folders itself, so it needs no huggingface_hub."""
    if not is_hub_id(checkpoint_id):
        return None
    snapshot = _cached_snapshot(checkpoint_id)
    config = config_path(str(snapshot)) if snapshot else None
    return from_path(config, checkpoint_id) if config else None


def possible_files(path: str, checkpoint_id: str) -> Iterator[Path]:
    """Yields the files that a checkpoint at this path, or cached under this id, is read from if they exist."""
    named = _absolute(path)
    yield from (named / CONFIG, named / SIDECAR)
    if not is_folder(path):
        yield from (named, named.parent / SIDECAR)
    if is_hub_id(checkpoint_id):
        yield _cached_revision(checkpoint_id)
        with suppress(UnreadableFileError):
            if snapshot := _cached_snapshot(checkpoint_id):
                yield from (snapshot / CONFIG, snapshot / SIDECAR)


def _cached_revision(checkpoint_id: str) -> Path:
    """Returns the file that names the checkpoint's current snapshot."""
    return _cache_folder() / (_CACHE_PREFIX + checkpoint_id.replace("/", "--")) / "refs" / "main"


def _cached_snapshot(checkpoint_id: str) -> Path | None:
    file = _cached_revision(checkpoint_id)
    revision = (read_named(file) or "").strip()
    return file.parents[1] / "snapshots" / revision if revision.isalnum() else None


def from_hub(checkpoint_id: str) -> Checkpoint:
    """Downloads the two config files into the Hugging Face cache, and nothing else."""
    # In this order, a download that is cut off cannot leave a cached config that looks unquantized.
    _download(checkpoint_id, SIDECAR)
    config = _download(checkpoint_id, CONFIG)
    if config is None:
        raise UserError(f"the Hugging Face hub has no {CONFIG} for `{checkpoint_id}`")
    return from_path(config, checkpoint_id)


def is_hub_id(text: str) -> bool:
    return _HUB_ID.fullmatch(text) is not None and not text.endswith(".json")


def _download(checkpoint_id: str, name: str) -> Path | None:
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        advice = "install it with `pip install 'circuit-ls[hub]'`, or `pipx inject circuit-ls huggingface_hub`"
        raise UserError(f"fetching `{checkpoint_id}` needs the package huggingface_hub; {advice}") from None
    try:
        return Path(hf_hub_download(checkpoint_id, name))
    except errors.GatedRepoError:
        reason = "it is gated; accept its terms on the hub and set HF_TOKEN"
    except errors.RepositoryNotFoundError:
        reason = "there is no such model, or it is private and HF_TOKEN does not open it"
    except errors.LocalEntryNotFoundError as error:
        # A mirror says that a file is missing by its status alone, which the library takes for a failed connection.
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
            return None
        reason = "the hub cannot be reached, or does not serve it"
    except errors.EntryNotFoundError:
        return None
    except Exception as error:  # The exception classes depend on the HTTP library that the installed version uses.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
    raise UserError(f"cannot fetch `{checkpoint_id}` from the Hugging Face hub: {reason}")


def _id_of_folder(name: str) -> str | None:
    organization, _, model = name.partition("--")
    return f"{organization}/{model}" if organization and model else None


def _cache_folder() -> Path:
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    folder = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expandvars(os.path.expanduser(folder)))  # noqa: PTH111 (Path.expanduser can raise)


def _read_path(path: Path) -> JsonObject | None:
    return _parsed(str(path), read_named(path))


def _parsed(source: str, text: str | None) -> JsonObject | None:
    return None if text is None else parse_object(source, text)
