"""This package is a language server and planner for the kernel registries of the Metrale inference engine."""

__version__ = "0.2.0"
