"""This package reads what a checkpoint says about itself, in its config.json and its quantization block."""
