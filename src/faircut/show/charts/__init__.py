"""Charts, described once and drawn by the page or by Altair."""
