"""This module lists the kinds of file under kernels/circuits/ that describe models."""

from circuit_ls.formats.circuits.circuits import CIRCUIT
from circuit_ls.formats.circuits.config_maps import CONFIG_MAP
from circuit_ls.formats.circuits.precision_files import CHECKPOINT_PLAN, PRECISION_TABLE
from circuit_ls.formats.circuits.templates import LIBRARY
from circuit_ls.formats.recipes import RECIPES

# A config map's name also fits a circuit's, so it comes first.
CIRCUIT_FORMATS = (RECIPES, CONFIG_MAP, CIRCUIT, LIBRARY, PRECISION_TABLE, CHECKPOINT_PLAN)
