"""The HTML report, and the tables that notebooks show."""
