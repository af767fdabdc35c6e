"""Finding the table in whatever a training function returns."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from refq.errors import shown
from refq.oracle.loops.environment import Interface
from refq.oracle.snapshots import ShapeError, Snapshot, as_array, is_frame, is_number, snapshot

MOST_RESULTS = 12


def parts(result: Any) -> dict[Any, Any]:
    """The result's items or attributes, which may hold the table, and then itself under None."""
    found: dict[Any, Any] = {}
    if isinstance(result, tuple | list) and len(result) <= MOST_RESULTS:
        found |= dict(enumerate(result))
    elif isinstance(result, Mapping):
        found |= {key: item for key, item in result.items() if isinstance(key, str)}
    elif not is_frame(result):
        found |= getattr(result, "__dict__", {})
    # Beside a table, a flat list is the episodes' returns, even if there is one for each pair.
    tables = {key: part for key, part in found.items() if not _is_flat(part)}
    return tables | {None: result}


def _is_flat(part: Any) -> bool:
    return (
        (bool(part) and is_number(part[0]))
        if isinstance(part, list)
        else getattr(part, "ndim", 0) == 1
    )


def read(table: Any, interface: Interface) -> Snapshot:
    """A table as (S, A). An array may also be flat or transposed, or have spare rows."""
    states, actions = interface.states, range(interface.n_actions)
    if isinstance(table, Mapping) or _has_dict_rows(table) or is_frame(table):
        found = snapshot(table, states, actions)
        if found.strays and not found.present.any():
            found = snapshot(table, [*map(str, states)], actions)
        if found.strays and not found.present.any():
            raise ShapeError(f"The table has {shown(found.strays[0])}, which is no pair.")
        return found
    values, roundoff = as_array(table)
    shape = len(states), len(actions)
    if isinstance(states[0], tuple) and values.ndim == len(states[0]) + 1:
        with suppress(IndexError):
            values = values[tuple(np.transpose(states))]  # type: ignore[arg-type]
    elif values.shape == shape[::-1] != shape:
        values = values.T
    elif values.ndim > 2 or values.shape == (len(states) * len(actions),):
        values = values.reshape(-1, len(actions) if values.ndim == 1 else values.shape[-1])
    if values.ndim == 2 and len(values) == len(states) + 1:
        values = values[:-1]
    return snapshot(values, states, actions)._replace(roundoff=roundoff)


def _has_dict_rows(table: Any) -> bool:
    return isinstance(table, list | tuple) and any(isinstance(row, Mapping) for row in table)


def own_size(table: Any, offered: tuple[int, int]) -> tuple[int, int] | None:
    """The numbers of states and actions that a table was made for, or None if it is no table."""
    if _has_dict_rows(table):
        table = dict(enumerate(table))
    if is_frame(table):
        table = dict(zip(table.index, table.to_numpy(), strict=True))
    try:
        if isinstance(table, Mapping):
            return _size_of_mapping(table, offered)
        values = as_array(table)[0]
    except ShapeError:
        return None
    n_states, n_actions = offered
    if values.shape in (offered[::-1], (n_states * n_actions,), (n_states + 1, n_actions)):
        return offered
    if values.ndim < 2 or values.size == 0:
        return None
    return values.size // values.shape[-1], values.shape[-1]


def _size_of_mapping(table: Mapping[Any, Any], offered: tuple[int, int]) -> tuple[int, int] | None:
    states: set[Any] = set()
    actions: set[int] = set()
    for key, item in table.items():
        if is_number(item):
            if not isinstance(key, tuple) or len(key) != 2:
                return None
            state, row = key[0], [key[1]]
        elif isinstance(item, Mapping):
            state, row = key, list(item)
        elif as_array(item)[0].ndim == 1:
            state, row = key, list(range(len(item)))
        else:
            return None
        states.add(state)
        actions.update(int(action) for action in row if isinstance(action, Integral))
    if any(isinstance(state, str) for state in states):
        return None
    # A dict that holds states which the run never showed was filled in advance.
    is_filled = len(states) > 3 and states == set(range(len(states)))
    return len(states) if is_filled else offered[0], max([1, *actions]) + 1
