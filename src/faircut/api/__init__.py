"""The functions that users settings, and their results."""
