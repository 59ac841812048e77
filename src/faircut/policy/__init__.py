"""A fitted decision rule: predictions, its file, and its SQL."""
