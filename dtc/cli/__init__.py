"""The `dtc` command. Its modules import the library inside `run`, so that --help is instant."""

from dtc.cli.program import main

__all__ = ["main"]
