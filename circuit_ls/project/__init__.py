"""This package holds a snapshot of a checkout: its files, class chains, overlays, symbols and cross-file checks."""
