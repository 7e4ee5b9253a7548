"""This package builds a model's graph from checkpoint configs and circuit files."""
