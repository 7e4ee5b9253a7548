"""TOML text to values with spans, entry by entry."""
