"""Arrays that carry their own labels, such as pandas' frames, put in a model's order."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import ModelError, shown
from refq.model import labels
from refq.model.numbers import as_array

Labels = Sequence[Hashable]


def is_series(value: Any) -> bool:
    """Whether this is a pandas Series, without importing pandas."""
    return hasattr(value, "iloc") and value.ndim == 1


def frame_labels(table: Any) -> tuple[Any, Any] | None:
    """The labels of the rows and columns of a data frame, or of a table read from a file."""
    if hasattr(table, "iloc"):
        return (table.index, table.columns) if table.ndim == 2 else None
    if hasattr(table, "states") and np.ndim(getattr(table, "values", ())) == 2:
        return table.states, table.actions
    return None


def in_order(table: Any, states: Labels, actions: Labels) -> NDArray[Any]:
    """`table` as an array. If it has labels they place its entries, and a missing one is NaN."""
    cells, own = as_array(table), frame_labels(table)
    if own is None:
        return cells
    rows = places(own[0], len(cells), states, "state")
    columns = places(own[1], cells.shape[1], actions, "action")
    shape = len(states), len(actions)
    if cells.shape == shape:
        ordered = np.empty_like(cells)
    else:
        ordered = np.full(shape, np.nan, dtype=cells.dtype if cells.dtype.kind == "f" else object)
    ordered[np.ix_(rows, columns)] = cells
    return ordered


def places(own: Any, count: int, known: Labels, kind: str) -> list[int]:
    """The model's index for each of `count` rows or columns with the labels `own`."""
    given = range(count) if own is None else [*map(labels.plain, own)]
    counting = list(range(len(known)))
    if list(given) == counting:
        return counting
    positions = labels.positions(known)
    if not all(label in positions for label in given):
        # A frame read from CSV has text above its columns.
        positions = {str(label): at for at, label in enumerate(known)} | positions
    found = [positions.get(label, -1) for label in given]
    # Gymnasium only numbers its actions, and people write "left" and "right" above them.
    if kind == "action" and known == range(count) and set(found) == {-1}:
        return counting
    if -1 in found:
        raise ModelError(
            f"The table has the {kind} {shown(given[found.index(-1)])}, which the model has not. "
            "To take its entries in order, pass them as a NumPy array."
        )
    if len(set(found)) < count:
        raise ModelError(f"The table lists a {kind} twice.")
    return found
