"""This package is the command line: its flags, its output and its exit statuses."""
