"""Faults, and how the errors that an author's code raises become faults."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


class Fault(Exception):
    """What is wrong with an estimator, and how to mend it."""


@contextmanager
def blaming(what: str, remedy: str) -> Iterator[None]:
    """Turn an error into a fault that names the first line outside sgsim on its way."""
    try:
        yield
    except Fault:
        raise
    except Exception as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not Path(frame.filename).is_relative_to(_PACKAGE)
            and not frame.filename.startswith("<attrs")
        ]
        place = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
        if "read-only" in str(error):
            remedy = "Runs share the design's arrays and `times`: copy one before writing into it."
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise Fault(f"{what} raised {cause}{place}. {remedy}") from error
