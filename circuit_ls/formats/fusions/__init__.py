"""This package describes FUSIONS.toml, which holds fusion rules and runtime routes."""
