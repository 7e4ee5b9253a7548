"""This package describes the TOML files under kernels/circuits/: their keys, their own checks and their records."""
