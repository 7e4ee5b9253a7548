"""A graph and the registries to plans, costs and audits, as plain data."""
