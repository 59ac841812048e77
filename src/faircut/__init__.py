"""Audit a classifier's decisions, find the most profitable fair threshold, and apply it."""
