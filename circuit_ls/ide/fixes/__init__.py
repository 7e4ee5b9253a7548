"""Turns the remedies of findings into edits."""
