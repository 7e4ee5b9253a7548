"""This package parses TOML text, entry by entry, into values that carry their spans."""
