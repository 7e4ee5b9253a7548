"""This package answers questions over many plans, such as what an edit changes and why a rule is chosen."""
