"""The example project with edits in memory, and ways to say where a fault was reported."""

import json
from functools import cache

from circuit_ls.formats.circuits.files import CIRCUIT_FORMATS
from circuit_ls.ide.diagnostics import all_findings
from circuit_ls.model import loading
from circuit_ls.project.files import DiskFiles, MemoryFiles
from circuit_ls.project.snapshot import Project
from tests.needs import REPOSITORY

EXAMPLE = DiskFiles(REPOSITORY)
RECIPE = "example/dense-8b-speculative"
DECLARED = "example/dense-8b"
CIRCUIT = "kernels/circuits/dense.toml"
LIBRARY = "kernels/circuits/blocks/decoder.toml"
MAP = "kernels/circuits/dense.config.toml"
TABLE = "kernels/circuits/precision/dense-8b-speculative.toml"
INSTANCES = "kernels/circuits/INSTANCES.toml"
CHECKPOINT_PLAN = "kernels/circuits/checkpoints/example--dense-8b.toml"
CONFIG = "kernels/circuits/configs/example--dense-8b/config.json"
SIDECAR = "kernels/circuits/configs/example--dense-8b/hf_quant_config.json"


def edited(path, old, new, base=EXAMPLE):
    text = base.read(path)
    assert old in text
    return MemoryFiles({path: text.replace(old, new, 1)}, base)


def appended(path, text, base=EXAMPLE):
    return MemoryFiles({path: (base.read(path) or "") + text}, base)


def first_recipe():
    return "\n[[instance]]" + EXAMPLE.read(INSTANCES).split("[[instance]]")[1]


def _extended():
    """With `RECIPE` spread over two devices, and a second recipe that has a checkpoint plan."""
    parallel = 'ranks = 2\ndegree = { inter = 2, kv_heads = 2, vocab = 1 }\nwhy = "a test"'
    files = edited(INSTANCES, "[instance.policy]", f"[instance.parallel]\n{parallel}\n[instance.policy]")
    files = appended("kernels/hopper/HARDWARE.toml", '[collective]\nlatency_us = 9\ngbps = 99\nbasis = "a test"', files)
    serving = '{ checkpoint_plan = "example--dense-8b", tier = "declared", caps = [], engine = [] }'
    second = first_recipe().replace(RECIPE, "served").replace('"dense-8b-speculative"', serving)
    files = appended(INSTANCES, second.replace("golden = true", "golden = false"), files)
    block = json.dumps({"quant_algo": "FP8", "ignore": ["lm_head"]})
    plan = f"schema = 1\ncheckpoint = '{DECLARED}'\nquantization_config = '''\n{block}'''\n"
    return appended(CHECKPOINT_PLAN, plan, files)


EXTENDED = _extended()


def configured(base=EXAMPLE, **keys):
    """With these keys laid over the config of `DECLARED`."""
    return MemoryFiles({CONFIG: json.dumps(json.loads(base.read(CONFIG)) | keys, indent=2)}, base)


@cache
def _checked_example():
    project = Project(EXAMPLE)
    circuit_findings(project)
    return project


def project_of(files):
    """As an edit of the example, which is quicker than reading it all again."""
    return files if isinstance(files, Project) else Project(files, _checked_example().branch())


def load_model(files, *arguments, **options):
    return loading.load_model(project_of(files), *arguments, **options)


def circuit_findings(files):
    project = project_of(files)
    paths = sorted(path for each in CIRCUIT_FORMATS for path in project.paths_of(each))
    return tuple(each for path in paths for each in sorted(all_findings(project, path), key=lambda each: each.place))


def declared(files):
    return load_model(files, DECLARED, "declared")


def place_of(files, path, piece):
    """`path:line:` of the first line that holds the piece."""
    text = files.read(path)
    return f"{path}:{text.count(chr(10), 0, text.index(piece)) + 1}:"


def findings(files):
    """Each as its code, its file and the text that it underlines."""
    return [
        (found.code, found.place.path, files.read(found.place.path)[found.place.start : found.place.end])
        for found in circuit_findings(files)
    ]
