"""This package turns the remedies of findings into edits."""
