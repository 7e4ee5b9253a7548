"""The hardware report as one self-contained page, with no script and nothing remote."""
