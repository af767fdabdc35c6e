"""Backups packed in the order of their use, so that sweeps over them run through memory."""

from typing import Any, NamedTuple

import numpy as np

from refq.compiled import jitable
from refq.kernel.bellman import Digest, Model


class Rows(NamedTuple):
    """Row i is `reward[i]` plus the weights `first[i]..first[i + 1]` on values at `column`."""

    first: Any
    column: Any
    weight: Any
    reward: Any


@jitable
def empty_rows(n_rows: int, room: int) -> Rows:
    """Rows to be written in turn. Only the room that is used takes memory.

    NumPy asks the system for huge pages and numba does not, so call it from Python if large.
    """
    first = np.empty(n_rows + 1, np.uint32)
    first[0] = 0
    return Rows(first, np.empty(room, np.uint32), np.empty(room), np.empty(n_rows))


@jitable
def write_row(
    rows: Rows, i: int, model: Model[Any], digest: Digest[Any], pair: int, skip: int, scale: float
) -> None:
    """Write a pair's backup as row i, times `scale` and without the successor `skip`."""
    at = np.uint64(rows.first[i])
    for outcome in range(model.first_outcome[pair], model.first_outcome[pair + 1]):
        rows.column[at] = digest.successor[outcome]
        rows.weight[at] = scale * model.gamma * model.probability[outcome]
        at += np.uint64(digest.successor[outcome] != skip)
    rows.first[i + 1] = at
    rows.reward[i] = scale * digest.mean_reward[pair]


@jitable
def copy_row(rows: Rows, i: int, source: Rows, row: int) -> None:
    """Write another's row as row i."""
    at = np.uint64(rows.first[i])
    for other in range(source.first[row], source.first[row + 1]):
        rows.column[at], rows.weight[at] = source.column[other], source.weight[other]
        at += np.uint64(1)
    rows.first[i + 1] = at
    rows.reward[i] = source.reward[row]


@jitable
def row_value(rows: Rows, i: int, v: Any) -> float:
    """The backup of `v` by row i. On short rows this plain loop beats the kernel's vectors."""
    value: float = rows.reward[i]
    at, stop = rows.first[i], rows.first[i + 1]
    # A `for` loop would be unrolled, which costs more than it saves on a few entries.
    while at != stop:
        value += rows.weight[at] * v[rows.column[at]]
        at = np.uint32(at + 1)
    return value
