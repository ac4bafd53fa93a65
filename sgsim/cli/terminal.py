"""Writing to the terminal. Users' text is never read as markup or as control codes."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def plain(text: object) -> Text:
    """Return text that shows as it was written, with escapes for what the output cannot hold."""
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return Text(shown.encode(encoding, "backslashreplace").decode(encoding))


def say(text: object = "", *, error: bool = False) -> None:
    Console(stderr=error, soft_wrap=True).print(plain(text))


def show_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], left: int) -> None:
    """Print a table whose first `left` columns are labels. No cell is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(plain(name), justify="left" if index < left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain, row))
    say(f"\n{title}")
    Console(width=10_000).print(table)


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    """Show warnings as plain lines, and a user's mistake as one message and exit status 2."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        say(f"warning: {message}", error=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise
        except (ValueError, OSError, MemoryError) as error:
            cause = str(error)
            if isinstance(error, OSError) and error.filename:
                cause = f"{error.filename}: {error.strerror}"
            say(f"error: {cause}", error=True)
            raise typer.Exit(2) from None
