"""This package describes each registry format as data: its keys, their types and docs, its checks and its records."""
