"""This module reads the four folders that a target compiles, and decides which file wins where they overlap."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from circuit_ls.formats.build_codes import build_code
from circuit_ls.formats.schema.findings import DropItem, DropKey, Finding, finding, replacements_for
from circuit_ls.formats.schema.wording import closest, did_you_mean, quote
from circuit_ls.project.files import is_file, normalize
from circuit_ls.project.memo import memoized
from circuit_ls.project.sources.ignored import not_ignored
from circuit_ls.project.sources.manifests import KernelManifest, kernel_manifest, layout_error
from circuit_ls.project.store import Store

HEADER_SUFFIXES = (".cuh", ".h")

_code = partial(build_code, file="KERNEL.toml")

SOURCE_NOT_FOUND = _code(
    "source-not-found",
    "Each path of `[sources] use` leads to a file, from the folder of the layer's class.",
    '"shared/norms.cu"',
    '"shared/norm.cu"',
)
SOURCE_NAME_TAKEN = _code(
    "source-name-taken",
    "No two files of a layer have the same name, whether they are in its folder or in `[sources] use`.",
    '"shared/norm.cu", "common/norm.cu"',
    '"shared/norm.cu"',
)
SHADOW_MISSING = _code(
    "shadow-missing",
    "A source that hides one of an earlier layer, or a header that hides one of the parent class, has its reason under "
    "`[shadow]`, by its stem. If the layer has no KERNEL.toml, this is reported in its MODEL.toml or HARDWARE.toml.",
    "[shadow]",
    '[shadow]\nnorm = "Sums in another order."',
)
SHADOW_UNUSED = _code(
    "shadow-unused",
    "Each entry of `[shadow]` names a file of the layer that hides one of an earlier layer.",
    '[shadow]\nscan = "Unrolled."',
    "[shadow]",
)


class LayerName(NamedTuple):
    class_name: str
    subfolder: str  # This is `common` or `<model>/<quant>`.
    suffix: str  # This is the file suffix of a module, such as `.cu`.

    @property
    def folder(self) -> str:
        return f"kernels/{self.class_name}/{self.subfolder}"


class Layer(NamedTuple):
    name: LayerName
    manifest: KernelManifest
    paths: Mapping[str, str]  # The paths are keyed by file name.
    findings: tuple[Finding, ...]  # These are about the paths of `[sources] use` that are left out.


class TargetLayers(NamedTuple):
    """A target has common layers and leaf layers. In each group, the parent class's layer comes first."""

    common: tuple[Layer, ...]
    leaf: tuple[Layer, ...]


def layer_of(store: Store, name: LayerName) -> Layer:
    """Raises LayoutError if the layer's manifest has an error, or a path that cannot be used."""
    layer = read_layer(store, name)
    if layer.findings:
        raise layout_error(store, layer.findings[0])
    return layer


@memoized
def read_layer(store: Store, layer: LayerName) -> Layer:
    """Raises LayoutError only if the layer's manifest has an error."""
    folder, findings = layer.folder, []
    manifest = kernel_manifest(store, folder)
    names = [name for name in store.listing(folder).files if name.endswith((layer.suffix, *HEADER_SUFFIXES))]
    paths = {name: f"{folder}/{name}" for name in (not_ignored(store, folder, names) if names else ())}
    for used, place in manifest.uses.items():
        entry = f"{quote(used)} in `[sources] use`"
        path = normalize(posixpath.join("kernels", layer.class_name, used))
        if path is None:
            findings.append(finding(SOURCE_NOT_FOUND, place, f"{entry} is outside the project"))
        elif not is_file(store.files, path):
            beside = store.listing(posixpath.dirname(path)).files
            meant = closest(used, [posixpath.join(posixpath.dirname(used), name) for name in beside])
            message = f"{entry} is not a file{did_you_mean(meant, f'there is no {quote(path)}')}"
            findings.append(finding(SOURCE_NOT_FOUND, place, message, remedies=replacements_for(meant)))
        elif (other := paths.setdefault(posixpath.basename(path), path)) != path:
            message = f"{entry} has the same file name as {quote(other)}"
            findings.append(finding(SOURCE_NAME_TAKEN, place, message, remedies=(DropItem(),)))
    return Layer(layer, manifest, paths, tuple(findings))


def visible(role: Sequence[Layer]) -> dict[str, str]:
    """Returns the layers' paths by file name, where a later layer hides an earlier one."""
    return {name: path for layer in role for name, path in layer.paths.items()}


def name_modules(paths: Mapping[str, str], layers: Sequence[Layer]) -> dict[str, str]:
    """Returns the paths of the modules by name, after the renames in the layers' manifests."""
    suffix = layers[0].name.suffix
    renames = {stem: name for layer in layers for stem, name in layer.manifest.renames.items()}
    stems = {name.removesuffix(suffix): path for name, path in paths.items() if name.endswith(suffix)}
    return {renames.get(stem, stem): stems[stem] for stem in sorted(stems)}


def shadow_findings(layers: TargetLayers) -> Iterator[Finding]:
    """Checks that a file which hides another has an entry in `[shadow]`, and that each entry hides something."""
    stack = (*layers.common, *layers.leaf)
    winners = visible(stack)
    for depth, layer in enumerate(stack):
        below, shadows = visible(stack[:depth]), layer.manifest.shadows
        hiding = {name: path for name, path in layer.paths.items() if name in below}
        # It is in doubt whether the engine counts a leaf's header as hiding a common one, so that entry is optional.
        in_role = visible(stack[len(layers.common) : depth]) if depth >= len(layers.common) else below
        undeclared = [
            name
            for name, path in hiding.items()
            if winners[name] == path != below[name]
            and (name in in_role or not name.endswith(HEADER_SUFFIXES))
            and not any(shadows[key].reason.strip() for key in _shadow_keys(name) if key in shadows)
        ]
        is_own = layer.name in (layers.common[-1].name, layers.leaf[-1].name)
        unused = sorted(shadows.keys() - {key for name in hiding for key in _shadow_keys(name)})
        # An unknown key of `[sources]` may be a misspelt `use`, whose files would then be missing here.
        for key in unused if all(each.manifest.is_whole for each in stack) else ():
            meant = closest(key, list(map(_stem, undeclared)))
            if not (is_own or meant):
                continue  # A parent's entries are judged in the parent's own targets.
            undeclared = [name for name in undeclared if _stem(name) != meant]
            message = f"{quote(key)} in `[shadow]` hides no file{did_you_mean(meant, 'remove it')}"
            yield finding(
                SHADOW_UNUSED, shadows[key].place, message, remedies=replacements_for(meant) or (DropKey(key),)
            )
        yield from (_shadow_missing(layer, name, below[name]) for name in undeclared)


def _shadow_missing(layer: Layer, name: str, hidden: str) -> Finding:
    manifest, stem = layer.manifest, _stem(name)
    blank = (manifest.shadows[key].place for key in _shadow_keys(name) if key in manifest.shadows)
    using = (place for used, place in manifest.uses.items() if posixpath.basename(used) == name)
    entry = quote(f'{stem} = "<reason>"')
    message = f"{layer.paths[name]} hides {hidden}, so the KERNEL.toml of its layer needs {entry} under `[shadow]`"
    return finding(SHADOW_MISSING, next(iter([*blank, *using]), manifest.shadows_place), message)


def _shadow_keys(name: str) -> tuple[str, ...]:
    """Returns a file's possible keys in `[shadow]`. A header's is not confirmed, so its stem and name both count."""
    return (_stem(name), name) if name.endswith(HEADER_SUFFIXES) else (_stem(name),)


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]
