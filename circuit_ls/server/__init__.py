"""This package is the language server. It is the only layer that knows the protocol."""
