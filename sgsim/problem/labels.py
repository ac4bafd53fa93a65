"""pandas labels. Features are matched by name, and rows must be labelled alike."""

from collections.abc import Sequence
from typing import Any

Names = tuple[str, ...]


def column_names(table: Any) -> Names | None:
    """Return the names of the columns of a pandas, polars or Arrow frame."""
    columns = getattr(table, "column_names" if hasattr(table, "num_rows") else "columns", None)
    return None if columns is None else tuple(map(str, columns))


def row_names(value: Any) -> Names | None:
    """Return the index of a pandas Series or DataFrame."""
    return tuple(map(str, value.index)) if hasattr(value, "iloc") else None


def check_same_rows(name: str, response: Any, of: str, rows: Any) -> None:
    """Refuse a response whose index disagrees with that of its rows.

    It is not aligned, because after `reset_index` on one side the order is right and the labels
    are wrong, and after `sort_values` it is the other way round.
    """
    if not (hasattr(response, "iloc") and hasattr(rows, "iloc")) or len(response) != len(rows):
        return
    ours, theirs = rows.index.tolist(), response.index.tolist()
    if rows.index.equals(response.index) or ours == theirs:
        return
    reordered = set(ours) == set(theirs)
    if reordered or list(range(len(rows))) not in (ours, theirs):
        fault = "is in another order than" if reordered else "has other labels than"
        raise ValueError(
            f"The index of {name} {fault} that of {of}. Pass {name}.loc[{of}.index] to match "
            f"rows by label, or {name}.to_numpy() to match them by position"
        )


def order(name: str, labels: Names | None, features: Names | None) -> list[int] | slice:
    """Return the index that puts the entries of the argument `name` in the order of `features`."""
    if labels is None or features is None or labels == features or len(labels) != len(features):
        return slice(None)
    if set(labels) != set(features) and (_is_count(labels) or _is_count(features)):
        return slice(None)  # 0, 1, 2, ... is what pandas calls entries that have no labels
    positions = {label: position for position, label in enumerate(labels)}
    absent = [feature for feature in features if feature not in positions]
    if absent or len(positions) < len(labels):
        fault = f"nothing labelled {absent[0]!r}" if absent else "repeated labels"
        raise ValueError(
            f"{name} has {fault}. Label it with the features' names, or pass {name}.to_numpy() "
            "to match by position"
        )
    return [positions[feature] for feature in features]


def by_feature(name: str, value: Any, features: Names | None, *, square: bool = False) -> Any:
    """Return a Series or DataFrame with its rows, and if `square` its columns, in feature order."""
    if not hasattr(value, "iloc"):
        return value
    labels = tuple(map(str, value.index))
    if square and value.ndim == 2:
        columns = tuple(map(str, value.columns))
        value = value.iloc[:, order(name, columns, features or labels)]
        if _is_count(labels) and not _is_count(columns):
            labels = columns  # a matrix that is labelled on one side only
    return value.iloc[order(name, labels, features)]


def _is_count(labels: Sequence[str]) -> bool:
    return all(label == str(position) for position, label in enumerate(labels))
