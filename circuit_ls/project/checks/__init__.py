"""The checks that read more than one file. Each takes the project and the document that it reports in."""
