"""Finished results as text, tables, charts and pages."""
