"""This package writes the sections of a hardware report."""
