"""This package implements the editor features in terms of offsets, with no knowledge of the protocol."""
