"""Steps that a learner took, with the values that it is known to have computed from them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Columns(NamedTuple):
    """One row a step. `clock` counts all of the learner's steps from 0, recorded or not.

    A step is `abandoned` if a reset follows it though it did not end its episode.
    `next_action` is −1 where none is known, and `visits` counts this visit to the pair too.
    `alpha` and `value` are NaN where they are not known. `slack` is an error allowed beyond
    the learner's own rounding, as from a reward printed with few digits.
    """

    episode: Indices
    clock: Indices
    state: Indices
    action: Indices
    reward: Floats
    next_state: Indices
    terminated: Flags
    truncated: Flags
    abandoned: Flags
    next_action: Indices
    visits: Indices
    alpha: Floats
    alpha_error: Floats
    value: Floats
    value_error: Floats
    slack: Floats

    def rows(self, chosen: slice | Flags) -> Columns:
        return Columns._make(column[chosen] for column in self)

    @property
    def cut_off(self) -> Flags:
        """Whether the environment's time limit or the loop's own ended the episode here."""
        return self.truncated | self.abandoned

    @property
    def follows_on(self) -> Flags:
        """Whether each step came right after the one before it here."""
        return np.equal(np.diff(self.clock, prepend=-2), 1)

    @property
    def opens_episode(self) -> Flags:
        return np.not_equal(np.diff(self.episode, prepend=-1), 0)


def columns_of(
    episode: Indices,
    clock: Indices,
    state: Indices,
    action: Indices,
    reward: Floats,
    next_state: Indices,
    terminated: Flags,
    truncated: Flags,
) -> Columns:
    """Columns with no step sizes or values."""
    goes_on = np.append(np.diff(episode) == 0, False)[: len(episode)]
    pair = state * (action.max(initial=0) + 1) + action
    unknown, zero = np.full(len(state), np.nan), np.zeros(len(state))
    return Columns(
        *(episode, clock, state, action, reward, next_state, terminated),
        truncated=truncated,
        abandoned=~(goes_on | terminated | truncated),
        next_action=np.where(goes_on, np.roll(action, -1), -1),
        visits=running_counts(pair),
        alpha=unknown,
        alpha_error=zero,
        value=unknown,
        value_error=zero,
        slack=zero,
    )


def running_counts(keys: Indices) -> Indices:
    """For each key, how often it has occurred so far, itself included."""
    # NumPy sorts 16-bit keys in linear time.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
    positions = np.arange(len(keys))
    firsts = np.where(np.diff(keys[order], prepend=-1) != 0, positions, 0)
    counts = np.empty(len(keys), np.int64)
    counts[order] = positions - np.maximum.accumulate(firsts) + 1
    return counts


@dataclass(frozen=True, eq=False)
class Recording:
    """Steps, the (S, A) tables before and after them, and how well those are known.

    `start` is NaN where an entry began at the one initial value that is still to be inferred.
    `table` is NaN where an entry is not judged. Where it is `absent`, as from a dict, the learner
    claims to have left the entry as it began. Unless `has_alpha`, the step size is one constant
    that is still to be inferred. `tried` holds the pairs visited before the first step.
    A replay that `resumes_from_values` goes on from each logged value, not from its own.
    """

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    steps: Columns
    legal: Flags
    start: Floats
    start_error: Floats
    table: Floats
    table_error: Floats
    absent: Flags
    has_alpha: bool = False
    tried: frozenset[tuple[int, int]] = frozenset()
    resumes_from_values: bool = True

    def __len__(self) -> int:
        return len(self.steps.state)

    def with_steps(self, **columns: Any) -> Recording:
        return replace(self, steps=self.steps._replace(**columns))

    def with_alpha(self, alpha: Floats) -> Recording:
        return replace(self.with_steps(alpha=alpha), has_alpha=True)

    @property
    def resumed_from(self) -> Floats:
        """For each step, the value that replaces the replay's own, or NaN."""
        return self.steps.value if self.resumes_from_values else np.full(len(self), np.nan)

    @cached_property
    def logged(self) -> Indices:
        """The steps whose new value is known."""
        return np.flatnonzero(~np.isnan(self.steps.value))

    @cached_property
    def judged(self) -> Flags:
        return self.legal & ~np.isnan(self.table)

    @cached_property
    def observed(self) -> Floats:
        """All that is known of the learner's results: logged values, then final entries."""
        return np.concatenate([self.steps.value[self.logged], self.table[self.judged]])

    @cached_property
    def last_write(self) -> Indices:
        """For each pair, its last step, or −1."""
        last = np.full(self.legal.shape, -1)
        np.maximum.at(last, (self.steps.state, self.steps.action), np.arange(len(self)))
        return last

    @cached_property
    def written_by(self) -> Indices:
        """For each observed value, the step that gave it, or −1."""
        return np.concatenate([self.logged, self.last_write[self.judged]])

    def pair_of(self, observation: int) -> tuple[int, int]:
        if observation < len(self.logged):
            t = self.logged[observation]
            return self.steps.state.item(t), self.steps.action.item(t)
        state, action = np.argwhere(self.judged)[observation - len(self.logged)].tolist()
        return state, action

    def excerpt(self, first: int, stop: int) -> Recording:
        """Some steps of a recording that has every new value, from the table as it then was."""
        last = replace(self, steps=self.steps.rows(slice(first))).last_write
        part = replace(
            self,
            steps=self.steps.rows(slice(first, stop)),
            start=np.where(last < 0, self.start, self.steps.value[last]),
            start_error=np.where(last < 0, self.start_error, self.steps.value_error[last]),
            table=np.full(self.legal.shape, np.nan),
        )
        tried = np.argwhere(last[part.touched] >= 0).tolist()
        return replace(part.compact(), tried=frozenset((s, a) for s, a in tried))

    @property
    def touched(self) -> Indices:
        return np.union1d(self.steps.state, self.steps.next_state)

    def compact(self) -> Recording:
        """The same, without the states that no step touches."""
        kept = self.touched
        return Recording(
            [self.states[state] for state in kept.tolist()],
            self.actions,
            self.steps._replace(
                state=np.searchsorted(kept, self.steps.state),
                next_state=np.searchsorted(kept, self.steps.next_state),
            ),
            self.legal[kept],
            self.start[kept],
            self.start_error[kept],
            self.table[kept],
            self.table_error[kept],
            self.absent[kept],
            self.has_alpha,
        )
