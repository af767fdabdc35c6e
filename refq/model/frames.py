"""Arrays that carry their own labels, such as frames or tables from files, in a model's order."""

import logging
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import ModelError, listed, shown
from refq.model import labels
from refq.model.matching import matches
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
    notify = partial(logging.getLogger("refq").warning, "A table has other labels: %s")
    rows = places(own[0], len(cells), states, "state", notify)
    columns = places(own[1], cells.shape[1], actions, "action", notify)
    shape = len(states), len(actions)
    if cells.shape == shape:
        ordered = np.empty_like(cells)
    else:
        ordered = np.full(shape, np.nan, dtype=cells.dtype if cells.dtype.kind == "f" else object)
    ordered[np.ix_(rows, columns)] = cells
    return ordered


def places(
    own: Any, count: int, known: Labels, kind: str, notify: Callable[[str], None] | None = None
) -> list[int]:
    """The model's index for each of `count` rows or columns with the labels `own`, or with none.

    `notify` is told if labels other than indices are taken in order.
    """
    indices = list(range(len(known)))
    if own is None:
        if count != len(known):
            raise ModelError(f"The table has {count:,} {kind}s, and the model has {len(known):,}.")
        return indices
    given = [*map(labels.plain, own)]
    are_indices = given == indices and not any(isinstance(label, bool) for label in given)
    if are_indices and all(type(label) is int for label in known):
        return indices
    found = matches(given, known)
    if are_indices:
        for index in (index for index in indices if found[index] not in (index, -1)):
            raise ModelError(
                f"The table's {kind} {index} may be a position or the model's label {index}. "
                f"Give it the model's {kind}s, {listed(known)}, or no labels."
            )
        return indices
    if -1 not in found:
        if len(set(found)) < count:
            raise ModelError(f"The table lists the same {kind} twice.")
        return found
    is_numbered, are_foreign = known == range(count), set(found) == {-1}
    counts_from_one = given == [index + 1 for index in indices] and (is_numbered or are_foreign)
    # Gymnasium only numbers its actions, and people write "left" and "right" above them.
    names_actions = kind == "action" and is_numbered and are_foreign
    if not (counts_from_one or names_actions):
        raise ModelError(
            f"The table has the {kind} {shown(given[found.index(-1)])}, which the model has not. "
            f"Give it the model's {kind}s, {listed(known)}, or no labels."
        )
    if notify is not None:
        notify(f"its {kind}s {listed(given)} were taken, in order, as {listed(known)}.")
    return indices
