"""This package describes the files that must agree with the registries. Each is checked only if it exists."""
