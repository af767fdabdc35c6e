"""Transitions as users hold them: tuples, dicts, records, or the columns of a data frame."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np

from refq.errors import ModelError, shown
from refq.model.column_names import COUNTERS, role_of, simplified
from refq.model.frames import is_series
from refq.model.numbers import as_array

_FIELDS = ("state", "action", "next_state", "probability", "reward", "terminated")
_DEFAULTS = {"probability": 1, "terminated": False}
_ROW = "(state, action, next_state, probability, reward[, terminated])"


def complete_rows(rows: Any) -> list[Sequence[Any]]:
    """Each transition with all six fields, in order. Fields that have names are found by name."""
    names = getattr(rows, "column_names", getattr(rows, "columns", None))
    if names is not None or isinstance(rows, Mapping):
        return _from_columns(rows, tuple(rows if names is None else names))
    if not isinstance(rows, Iterable):
        raise ModelError(f"Expected rows {_ROW}, not {shown(rows)}.")
    return [_completed(row) for row in (as_array(rows) if isinstance(rows, np.matrix) else rows)]


def _from_columns(table: Any, names: tuple[Any, ...]) -> list[Sequence[Any]]:
    places = _places(names, in_order=False)
    columns = [table[name] for name in names]
    # Through NumPy a float32 stays one, and so keeps its meaning.
    columns = [np.asarray(c) if hasattr(c, "__array__") else c for c in columns]
    try:
        return [_picked(row, places) for row in zip(*columns, strict=True)]
    except (TypeError, ValueError):
        raise ModelError("The columns of the transitions must be lists of one length.") from None


def _completed(row: Any) -> Sequence[Any]:
    if type(row) not in (tuple, list):
        if isinstance(row, Mapping) or is_series(row):
            names, values = tuple(row.keys()), [value for _, value in row.items()]
            return _picked(values, _places(names, in_order=False))
        if names := getattr(row, "_fields", getattr(getattr(row, "dtype", None), "names", ())):
            return _picked(row, _places(names, in_order=True))
        if isinstance(row, str | bytes | Set) or not isinstance(row, Iterable):
            raise ModelError(f"A transition is {_ROW}, not {shown(row)}.")
        row = tuple(row)
    if len(row) not in (5, 6):
        raise ModelError(f"A transition is {_ROW}, not {shown(row)}.")
    return (*row, False) if len(row) == 5 else tuple(row)


def _picked(row: Sequence[Any], places: Mapping[str, int]) -> Sequence[Any]:
    return tuple(row[places[field]] if field in places else _DEFAULTS[field] for field in _FIELDS)


@lru_cache(maxsize=16)
def _places(names: tuple[Any, ...], in_order: bool) -> Mapping[str, int]:
    """Where each field is. If `in_order`, a name that means nothing stands for its position."""
    roles = [role_of(str(name)) for name in names]
    positional = in_order or names == tuple(range(len(names)))
    if positional and len(names) in (5, 6):
        fitting = all(role in (None, field) for role, field in zip(roles, _FIELDS, strict=False))
        if fitting and names[0] not in ("Index", "index"):
            return {field: at for at, field in enumerate(_FIELDS[: len(names)])}
    places: dict[str, int] = {}
    for at, (name, role) in enumerate(zip(names, roles, strict=True)):
        if role in _FIELDS and role not in places:
            places[role] = at
        elif not COUNTERS.fullmatch(simplified(str(name))):
            raise ModelError(
                f"The transitions have a field {shown(name)} that is unknown or repeats another. "
                f"Keep only {_ROW}."
            )
    if missing := [field for field in _FIELDS if field not in places and field not in _DEFAULTS]:
        raise ModelError(f"The transitions have no field named {' or '.join(missing)}.")
    return places
