"""This package formats what an edit does to the plans, as a page that fits in a pull request and as JSON."""
