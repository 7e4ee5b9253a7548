"""The sections of a hardware report."""
