"""A table with the labels that its file gave it, and matching those to a model's."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import FormatError, LimitError, listed, shown
from refq.formats.labels import positions
from refq.formats.reading import notice
from refq.formats.spelling import entry
from refq.model.mdp import MDP

# A list of entries can claim a far larger table than its own size.
MAX_CELLS = 10**8


@dataclass(frozen=True, eq=False)
class Table:
    """Action values (S, A), with −inf where there is none, or state values (S,).

    `states` and `actions` label the rows and columns, and are None if the file has no labels.
    """

    values: NDArray[Any]
    states: Sequence[Hashable] | None = None
    actions: Sequence[Hashable] | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype=dtype, copy=copy)


def empty_cells(shape: tuple[int, ...], like: NDArray[Any]) -> NDArray[Any]:
    """An array of −inf that can hold the numbers of another."""
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise LimitError(f"a table of the shape {shape} is past the limit of {MAX_CELLS:,} cells.")
    return np.full(shape, -np.inf, dtype=like.dtype if like.dtype.kind in "fO" else float)


def spelled_cells(values: NDArray[Any]) -> NDArray[Any]:
    """The values as they are written: None for −inf, and text for what is not a plain number."""
    cells = values.astype(object)
    special = np.ones(values.shape, bool) if values.dtype.kind != "f" else ~np.isfinite(values)
    spelled = (entry(number) for number in cells[special])
    cells[special] = np.fromiter((None if x == "-inf" else x for x in spelled), dtype=object)
    return cells


def in_model_order(table: Table, mdp: MDP, path: Path) -> Table:
    """The table with one row for each of the model's states, and one column for each action."""
    values = table.values
    if values.shape[1:] == (1,) and table.actions is None and mdp.n_actions > 1:
        values = values[:, 0]
    sizes = (mdp.n_states, mdp.n_actions)[: values.ndim]
    for size, wanted, labels in zip(
        values.shape, sizes, (table.states, table.actions), strict=False
    ):
        if labels is None and size != wanted:
            raise FormatError(
                f"the table has the shape {values.shape}, but the model has {mdp.n_states:,} "
                f"states and {mdp.n_actions:,} actions."
                + " Transpose it."
                * (values.shape[::-1] == sizes)
            )
    places = [_places(table.states, mdp.states, "state", path)]
    if values.ndim == 2:
        places.append(_places(table.actions, mdp.actions, "action", path))
    if values.shape != sizes or any(at != list(range(len(at))) for at in places):
        given, values = values, empty_cells(sizes, values)
        values[np.ix_(*places)] = given
    missing = values == -np.inf
    if values.ndim == 1:
        for state in np.flatnonzero(missing & ~mdp.terminal)[:1]:
            raise FormatError(f"the table has no value for state {shown(mdp.states[state])}.")
        return Table(np.where(missing, 0, values), mdp.states)
    if table.states is not None or table.actions is not None:
        for pair in np.flatnonzero(missing[mdp.pair_state, mdp.pair_action])[:1].tolist():
            raise FormatError(f"{mdp.describe_pair(pair)}: the table has no value.")
    return Table(values, mdp.states, mdp.actions)


def _places(
    labels: Sequence[Hashable] | None, known: Sequence[Hashable], kind: str, path: Path
) -> list[int]:
    """Where each row or column of the table goes."""
    in_order = list(range(len(known)))
    if labels is None:
        return in_order
    found = positions(labels, known)
    if -1 not in found:
        if len(set(found)) < len(found):
            raise FormatError(f"two of its {kind}s are the same {kind} of the model.")
        return found
    counted = list(labels) in (in_order, [at + 1 for at in in_order])
    # Gymnasium only numbers its actions, and people write "left" and "right" above them.
    named = kind == "action" and known == range(len(labels)) and max(found) < 0
    if (counted and (max(found) < 0 or _is_count(known))) or named:
        notice(path, f"its {kind}s {listed(labels)} were taken, in order, as {listed(known)}.")
        return in_order
    raise FormatError(
        f"the model has no {kind} {shown(labels[found.index(-1)])}. "
        f"Its {kind}s are {listed(known)}."
    )


def _is_count(labels: Sequence[Hashable]) -> bool:
    """Whether the labels are 0, 1, 2, … or 1, 2, 3, …"""
    return any(list(labels) == list(range(start, start + len(labels))) for start in (0, 1))
