"""A snapshot of a checkout: files, class chains, overlays, symbols and cross-file checks."""
