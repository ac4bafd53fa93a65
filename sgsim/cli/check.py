"""`sgsim check`: the conformance check of a registered estimator."""

from typing import Annotated

import typer

from sgsim.cli.terminal import reporting_mistakes, say


def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `sgsim list`.")],
) -> None:
    """Check that a registered estimator is written correctly."""
    from sgsim.testing import check_estimator

    with reporting_mistakes():
        try:
            check_estimator(name)
        except AssertionError as fault:
            say(fault, error=True)
            raise typer.Exit(1) from None
    say(f"{name} passes the conformance check.")
