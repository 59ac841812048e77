"""The command line. It imports nothing heavy until a command runs, so `--help` is quick."""

from faircut.cli.app import main

__all__ = ["main"]
