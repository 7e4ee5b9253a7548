"""This package turns a model and the registries into plans, their costs, and an assessment of a deployment."""
