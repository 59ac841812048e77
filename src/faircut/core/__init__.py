"""The Tally and the vocabulary that every layer shares."""
