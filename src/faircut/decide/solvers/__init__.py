"""See `faircut.decide.problem`."""
