"""Reading a user's table, however it is stored, without changing it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import ModelError, RefqError, shown
from refq.model.frames import is_series, places

# float comes first, since the test for an abstract class is slow.
_NUMBERS = (float, Real, Decimal)


class ShapeError(RefqError):
    """The user's code gave something other than what was asked for."""


class Snapshot(NamedTuple):
    """An (S, A) copy of a table. `values` is NaN where an entry is not `present`.

    `roundoff` is the unit roundoff of the coarsest float type in it, and `strays` are the keys
    that are no state or no pair.
    """

    values: NDArray[np.float64]
    present: NDArray[np.bool_]
    roundoff: float
    strays: tuple[Any, ...] = ()


def is_number(value: object) -> bool:
    """Whether this is one real number, perhaps as an array or tensor with no axes."""
    return isinstance(value, _NUMBERS) or getattr(value, "shape", None) == ()


def roundoff_of(kind: Any) -> float:
    """The unit roundoff of a scalar type, and never less than that of binary64."""
    if kind in (np.float16, np.float32):
        return float(np.finfo(kind).eps) / 2
    return 2.0**-53


def as_array(numbers: Any) -> tuple[NDArray[np.float64], float]:
    """A float copy of an array, tensor or nested list, and the unit roundoff of the original."""
    try:
        array = np.asarray(numbers.detach() if hasattr(numbers, "detach") else numbers)
        if array.dtype.kind in "fiu" or (
            array.dtype.kind == "O" and all(map(is_number, array.flat))
        ):
            return array.astype(np.float64), roundoff_of(array.dtype.type)
    except (TypeError, ValueError, OverflowError) as error:
        raise ShapeError(f"Expected an array of numbers: {error}") from error
    raise ShapeError(f"Expected an array of numbers, but got {shown(numbers)}.")


def keyed(values: Any) -> Any:
    """A pandas Series as a dict by its index. Anything else stays as it is."""
    return dict(values.items()) if is_series(values) else values


def is_frame(table: Any) -> bool:
    """Whether this is a pandas DataFrame."""
    return hasattr(table, "iloc") and not is_series(table)


def _frame_by_label(frame: Any, states: Sequence[Hashable], actions: Sequence[Hashable]) -> Any:
    """A frame as nested dicts."""
    rows, columns = _axis(frame.index, states, "state"), _axis(frame.columns, actions, "action")
    cells = zip(rows, frame.to_numpy(), strict=True)
    return {state: dict(zip(columns, row, strict=True)) for state, row in cells}


def _axis(own: Any, known: Sequence[Hashable], kind: str) -> Any:
    """The known labels that a frame's stand for. It may lack some, and have strays."""
    if len(own) != len(known):
        return own
    try:
        return [known[at] for at in places(own, len(own), known, kind)]
    except ModelError:
        return known if set(own).isdisjoint(known) else own


def snapshot(table: Any, states: Sequence[Hashable], actions: Sequence[Hashable]) -> Snapshot:
    """Read an array, a data frame, a list or dict of rows, or a dict keyed by (state, action).

    Dicts are only iterated, so a defaultdict gains no entries.
    """
    shape = (len(states), len(actions))
    table = _frame_by_label(table, states, actions) if is_frame(table) else keyed(table)
    has_dict_rows = isinstance(table, list | tuple) and any(isinstance(r, Mapping) for r in table)
    if not isinstance(table, Mapping) and not has_dict_rows:
        values, roundoff = as_array(table)
        if values.shape != shape:
            raise ShapeError(f"Expected a table of shape {shape}, but got shape {values.shape}.")
        return Snapshot(values, np.ones(shape, dtype=bool), roundoff)

    row_of = {state: row for row, state in enumerate(states)}
    column_of = {action: column for column, action in enumerate(actions)}
    values, present = np.full(shape, np.nan), np.zeros(shape, dtype=bool)
    kinds, strays = {float}, []
    rows = dict(zip(states, table, strict=False)) if has_dict_rows else table
    for state, action, value in _entries(rows, actions):
        if state in row_of and action in column_of:
            cell = row_of[state], column_of[action]
            values[cell], present[cell] = float(value), True
            kinds.add(type(value))
        else:
            strays.append((state, action))
    return Snapshot(values, present, max(map(roundoff_of, kinds)), tuple(strays))


def _entries(
    table: Mapping[Any, Any], actions: Sequence[Hashable]
) -> Iterator[tuple[Any, Any, Any]]:
    for key, item in table.items():
        if isinstance(key, tuple) and len(key) == 2 and is_number(item):
            yield key[0], key[1], item
            continue
        if isinstance(item, Mapping):
            row = list(item.items())
        elif as_array(item)[0].shape == (len(actions),):
            row = list(zip(actions, item, strict=True))
        else:
            raise ShapeError(
                f"Expected {len(actions)} values at {shown(key)}, but got {shown(item)}."
            )
        for action, value in row:
            if not is_number(value):
                place = shown((key, action))
                raise ShapeError(f"Expected a number at {place}, but got {shown(value)}.")
            yield key, action, value
