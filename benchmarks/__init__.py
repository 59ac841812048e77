"""Measurements of speed, profit and statistical coverage, on seeded synthetic data."""
