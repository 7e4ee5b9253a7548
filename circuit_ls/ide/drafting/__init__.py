"""This package drafts whole entries from what the planner knows: a rule for a site, and a recipe for a config."""
