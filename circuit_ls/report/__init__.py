"""This package formats the planner's results as Markdown, HTML, JSON and plan text."""
