"""A policy as one SQL expression that decides as `predict` does."""
