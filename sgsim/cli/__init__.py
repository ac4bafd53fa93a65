"""The `sgsim` command."""

from sgsim.cli.commands import app

__all__ = ["app"]
