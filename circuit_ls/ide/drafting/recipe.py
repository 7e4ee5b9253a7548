"""This module drafts a recipe from a checkpoint's config, with a precision table of the formats that it declares."""

import re
from collections import Counter

from circuit_ls.errors import RefusedError
from circuit_ls.formats.circuits.names import CIRCUITS, INSTANCES_PATH
from circuit_ls.formats.circuits.precision_files import PRECISION_TABLE
from circuit_ls.formats.recipes import layer_text
from circuit_ls.formats.schema.wording import listed
from circuit_ls.ide.drafting.insertions import Draft, free_name, new_entry
from circuit_ls.ide.drafts import TODO
from circuit_ls.model.catalog import recipe_names
from circuit_ls.model.circuits import circuits_root
from circuit_ls.model.graph import DRAFT
from circuit_ls.model.loading import load_model
from circuit_ls.model.model import Model
from circuit_ls.model.node_values import first_expert
from circuit_ls.model.precision import UNQUANTIZED, Formats, Override, Tabled
from circuit_ls.planner.preflight import checked_settings
from circuit_ls.planner.runs import REPORT_RUNS
from circuit_ls.project.contents import file_names, file_path, own_errors, root_of
from circuit_ls.project.lineage import reference_class
from circuit_ls.project.places import findings_error
from circuit_ls.project.snapshot import Project
from circuit_ls.syntax.editing import Edit
from circuit_ls.syntax.writing import TOML, HeadedTable

_INDEX = re.compile(r"(?<=\.)[0-9]+(?=\.)")


def draft_recipe(
    project: Project, checkpoint: str, device_class: str | None = None, allow_network: bool = False
) -> Draft:
    """Drafts a recipe that gives the same graph as the declared formats. `checkpoint` is what `load_model` takes."""
    model = load_model(project, checkpoint, "declared", allow_network=allow_network)
    circuit_path = model.blueprint.circuit.at.path
    if root_of(circuit_path) != circuits_root(project):
        raise RefusedError(f"a recipe needs its circuit in {CIRCUITS}/, and only {circuit_path} serves {model.label}")
    if (document := project.document(INSTANCES_PATH)) and not document.is_well_formed:
        raise findings_error(project, own_errors(project, INSTANCES_PATH))
    class_name = device_class or reference_class(project) or TODO
    hardware = project.hardware(class_name)
    settings = checked_settings(project, model, hardware) if hardware else model.settings
    arch, stem = circuit_path.rpartition("/")[2].removesuffix(".toml"), _stem(model.checkpoint)
    recipes = recipe_names(project)
    table = free_name(stem, file_names(project, PRECISION_TABLE, ""), "-")
    recipe = {
        "recipe": free_name(f"{arch}/{stem}", {name for each in recipes for name in each[:2] if name}, "-"),
        "checkpoint": model.checkpoint,
        "arch": arch,
        "precision": table,
        "target": f"{class_name}/{model.target.model or TODO}/{model.target.quant}",
        "golden": False,
        "layer_kinds": layer_text(model.graph.layer_kinds),
        "dims": dict(model.graph.dims),
        "plans": _plans(model),
        "policy": HeadedTable(opt_in_levers=[], settings=dict(settings)),
    }
    changes = {file_path(PRECISION_TABLE, table): [Edit(0, 0, _table_text(model))]}
    notes = [f"The recipe `{recipe['recipe']}` has the formats that {model.label} declares, and the engine's defaults."]
    if others := [each.recipe for each in recipes if each.checkpoint == model.checkpoint]:
        notes.append(f"The checkpoint is already served by {listed(others, 'and')}.")
    changes |= new_entry(project, INSTANCES_PATH, "instance", recipe)
    return Draft(str(recipe["recipe"]), changes, [*notes, *model.notes])


def _stem(checkpoint: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", checkpoint.rpartition("/")[2].lower()).strip(".-") or "model"


def _plans(model: Model) -> dict[str, list[int]]:
    plans: dict[str, list[int]] = {}
    for run in REPORT_RUNS:
        plans.setdefault(run.mode, []).append(run.rows)
    return plans | ({"draft": [1]} if model.graph.section(DRAFT) else {})


def _table_text(model: Model) -> str:
    head = {"schema": 1, "checkpoint": model.checkpoint, "tier": "declared"}
    entries = ({"match": match, **formats._asdict()} for match, formats in _overrides(model))
    sections = (TOML.section(("linear",), [entry]) for entry in entries)
    return "\n\n".join(["\n".join(TOML.pair(*pair) for pair in head.items()), *sections]) + "\n"


def _overrides(model: Model) -> list[Override]:
    """Returns an override for all the layers of each module, after those for layers that differ from most."""
    precision = model.blueprint.precision
    paths = dict.fromkeys(path for node in model.graph.nodes if node.weight for path in node.binding)
    formats = {path: precision.formats(first_expert(path)) for path in paths}
    by_glob: dict[str, Counter[Formats]] = {}
    for path in paths:
        by_glob.setdefault(_INDEX.sub("*", path), Counter())[formats[path]] += 1
    usual = (Override(glob, counts.most_common(1)[0][0]) for glob, counts in by_glob.items())
    general = Tabled((*(each for each in usual if each.formats != UNQUANTIZED), Override("*", UNQUANTIZED)))
    special = [Override(path, formats[path]) for path in paths if general.formats(first_expert(path)) != formats[path]]
    return [*special, *general.overrides]
