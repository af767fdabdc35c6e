"""A guess at what a learner computes, and what it predicts of a recording."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from refq.model.experience import Step
from refq.oracle.replays.deviations import (
    AMOUNTS,
    FAST,
    REWRITES,
    RULES,
    SHAPINGS,
    expected_value,
    taken_or_middle,
)
from refq.oracle.replays.following import ROUNDINGS, Replay, Working, replay_recording
from refq.oracle.replays.recording import Flags, Floats, Recording
from refq.oracle.rules import Case, rule_with

DOUBLE, SINGLE = 2.0**-53, 2.0**-24
FIRST_GUESSES = {"gamma": 0.9, "alpha": 0.3, "q0": 0.0, **AMOUNTS}
PRECISIONS = {DOUBLE: "float64", SINGLE: "float32", 2.0**-11: "float16"}


@dataclass(frozen=True)
class Hypothesis:
    """Q-learning with some deviations. `numbers` holds gamma, alpha, q0 and their amounts.

    `reward_sized_alpha` says that step sizes were measured from the response to a reward.
    The `pinned` numbers are never fitted. With a `roundoff` of 0, only the values matter.
    """

    deviations: tuple[str, ...] = ()
    numbers: Mapping[str, float] = field(default_factory=dict)
    roundoff: float = SINGLE
    reward_sized_alpha: bool = False
    pinned: frozenset[str] = frozenset()

    def __getitem__(self, name: str) -> float:
        # Adding 0 turns −0.0 into 0.0.
        return self.numbers.get(name, FIRST_GUESSES[name]) + 0.0

    def with_numbers(self, numbers: Mapping[str, float]) -> Hypothesis:
        return replace(self, numbers={**self.numbers, **numbers})

    def toggled(self, key: str) -> Hypothesis:
        """Without this deviation if it has it, and otherwise with it."""
        others = tuple(other for other in self.deviations if other != key)
        return replace(self, deviations=others if key in self.deviations else (*others, key))

    @property
    def is_correct(self) -> bool:
        """Whether it is Q-learning or Sarsa, whatever its numbers."""
        return set(self.deviations) <= {"sarsa"}

    def start_of(self, recording: Recording) -> Floats:
        """The initial table, with this q0 where the recording leaves it open."""
        return np.where(np.isnan(recording.start), self["q0"], recording.start)

    @property
    def reference(self) -> Hypothesis:
        """The correct learner nearest to this one: Q-learning or Sarsa."""
        return replace(self, deviations=("sarsa",) * ("sarsa" in self.deviations))


class Prediction(NamedTuple):
    """For each observed value of a recording, what it should be and within how much."""

    values: Floats
    tolerance: Floats

    def misses(self, values: Floats) -> Flags:
        # A tolerance that has overflowed allows anything.
        return ~(np.abs(values - self.values) <= np.fmin(self.tolerance, np.inf))


def filled_in(recording: Recording, hypothesis: Hypothesis) -> Recording:
    """The recording with the hypothesis' step size and initial value where it has none."""
    alpha = recording.steps.alpha
    if not recording.has_alpha:
        alpha = np.full(len(recording), hypothesis["alpha"])
    return replace(recording.with_steps(alpha=alpha), start=hypothesis.start_of(recording))


def replay_under(recording: Recording, hypothesis: Hypothesis) -> Replay:
    """Replay a recording as the hypothesis has it."""
    keys, seen = hypothesis.deviations, filled_in(recording, hypothesis)
    for key in filter(keys.__contains__, REWRITES):
        seen = REWRITES[key](seen)
    for key in filter(keys.__contains__, SHAPINGS):
        seen = seen.with_steps(reward=SHAPINGS[key](seen.steps, hypothesis[key]))
    if hypothesis.reward_sized_alpha and recording.has_alpha:
        seen = seen.with_steps(alpha=seen.steps.alpha / _weight_of_reward(hypothesis))
    sarsa, gamma = "sarsa" in keys, hypothesis["gamma"]
    if all(key in FAST for key in keys):
        return replay_recording(seen, gamma, hypothesis.roundoff, sarsa)
    new, table = _apply_rules(seen, hypothesis)
    if not hypothesis.roundoff:
        return Replay(Working(None, None, new, np.zeros(len(new))), table, np.zeros(table.shape))
    # The kernel still supplies the drift. The slack is for operands that only the rule has.
    largest = np.maximum.accumulate(np.abs(new))
    seen = seen.with_steps(slack=seen.steps.slack + ROUNDINGS * hypothesis.roundoff * largest)
    replay = replay_recording(seen, gamma, hypothesis.roundoff, sarsa)
    return Replay(replay.working._replace(new=new), table, replay.tolerance)


def _weight_of_reward(hypothesis: Hypothesis) -> float:
    if {"gamma-on-reward", "gamma-misplaced"}.intersection(hypothesis.deviations):
        return hypothesis["gamma"]
    return hypothesis["reward-scaled"] if "reward-scaled" in hypothesis.deviations else 1.0


def _apply_rules(recording: Recording, hypothesis: Hypothesis) -> tuple[Floats, Floats]:
    keys, gamma = hypothesis.deviations, hypothesis["gamma"]
    rule = rule_with(filter(RULES.__contains__, keys), RULES)
    if "expected-sarsa" in keys:
        rule = replace(rule, future=partial(expected_value, epsilon=hypothesis["expected-sarsa"]))
    if "sarsa" in keys:
        rule = replace(rule, future=taken_or_middle)
    n_states, n_actions = recording.legal.shape
    absent = set(product(range(n_states), range(n_actions))) - recording.tried
    q = recording.start.tolist()
    legal = [[a for a, allowed in enumerate(row) if allowed] for row in recording.legal.tolist()]
    c, new = recording.steps, []
    columns = c.state, c.action, c.reward, c.next_state, c.terminated, c.truncated, c.next_action
    numbers = np.nan_to_num(c.alpha), recording.resumed_from
    rows = zip(*(x.tolist() for x in (*columns, *numbers)), strict=True)
    for state, action, reward, successor, ended, cut, taken, alpha, logged in rows:
        taken = None if taken < 0 else taken
        step = Step(state, action, reward, successor, ended, cut, taken, None, alpha, gamma)
        if alpha and ended and "terminal-row-zeroed" in keys:
            q[successor] = [0.0] * len(q[successor])
        new.append(rule.new_value(Case(q, legal, step, absent)) if alpha else q[state][action])
        q[state][action] = logged if logged == logged else new[-1]
        if alpha:
            absent.discard((state, action))
    return np.array(new, float), np.array(q, float)


def predict(recording: Recording, hypothesis: Hypothesis) -> Prediction:
    """What the recording's observed values would be."""
    replay = replay_under(recording, hypothesis)
    states, judged, logged = len(recording.states), recording.judged, recording.logged
    table = replay.table[:states] - np.where(recording.absent, hypothesis.start_of(recording), 0.0)
    stored = recording.table_error + hypothesis.roundoff * np.abs(replay.table[:states])
    return Prediction(
        np.concatenate([replay.working.new[logged], table[judged]]),
        np.concatenate(
            [replay.working.tolerance[logged], (replay.tolerance[:states] + stored)[judged]]
        ),
    )


def misses(recording: Recording, hypothesis: Hypothesis) -> Flags:
    """Which observed values the hypothesis gets wrong."""
    return predict(recording, hypothesis).misses(recording.observed)


def explains(hypothesis: Hypothesis, recordings: list[Recording]) -> bool:
    return not any(misses(recording, hypothesis).any() for recording in recordings)
