"""Rates, curves, intervals, tests and criteria, all from a Tally."""
