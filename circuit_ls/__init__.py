"""This package is a language server and planner for the kernel registries of the Metrale inference engine."""

__version__ = "0.1.0"
