"""One set of rules that turns cells and arrays into scores, labels and groups."""
