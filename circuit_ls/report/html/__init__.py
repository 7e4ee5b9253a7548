"""This package writes the hardware report as one self-contained page, with no script and nothing remote."""
