"""Arrays, frames, files and Spark into a Tally."""
