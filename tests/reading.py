"""A table's design in its own units, with what was said while it was read."""

import warnings
from types import SimpleNamespace

from sgsim import Design


def read_table(path, target, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        design = Design.from_csv(path, target, standardize=False, intercept=False, **options)
    said = [str(warning.message) for warning in caught]
    return SimpleNamespace(
        X=design.X,
        y=design.y,
        features=design.features,
        target=design.description.split(", target ")[1].split(";")[0],
        notes=design.notes,
        missing=next((message for message in said if "missing values" in message), None),
        doubts=[message for message in said if "different levels" in message],
    )
