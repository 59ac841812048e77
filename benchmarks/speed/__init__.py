"""faircut beside its peers and the bare operation, each in a process of its own."""
