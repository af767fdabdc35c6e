"""Known departures from Q-learning, in the forms in which a recording can be replayed.

A key is a name in the catalog, followed by `/` and a label if the fault has several forms.
A rewrite changes the steps and leaves the arithmetic to the kernel. A shaping does so to
the rewards, by some amount. A rule changes the arithmetic.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from refq.oracle.replays.following import UNKNOWN
from refq.oracle.replays.recording import Columns, Flags, Floats, Recording, running_counts
from refq.oracle.rules import DEVIATIONS, FORMS, Case, Deviations

Shaping = Callable[[Columns, float], Floats]


def name_in_catalog(key: str) -> str:
    return key.partition("/")[0]


def _skip(r: Recording, skipped: Flags) -> Recording:
    return r.with_steps(alpha=np.where(skipped, 0.0, r.steps.alpha))


def _previous_reward(r: Recording, known: Flags) -> Recording:
    return r.with_steps(reward=np.where(known, np.roll(r.steps.reward, 1), 0.0))


def _opening(r: Recording) -> Any:
    """For each step, the first step of its episode."""
    return np.maximum.accumulate(np.where(r.steps.opens_episode, np.arange(len(r)), 0))


def _episode_total(r: Recording) -> Floats:
    before = np.cumsum(r.steps.reward) - r.steps.reward
    total: Floats = before - before[_opening(r)] + r.steps.reward
    return total


def _with_spare_state(r: Recording) -> Recording:
    """Add a last state, not judged, to stand for one that was not recorded."""

    def grown(table: Any, fill: Any) -> Any:
        return np.vstack([table, np.full(table.shape[1], fill)])

    return replace(
        r,
        states=[*r.states, None],
        legal=grown(r.legal, True),
        start=grown(r.start, 0.0),
        start_error=grown(r.start_error, UNKNOWN),
    )


def _across_reset(r: Recording, ends: Flags) -> Recording:
    steps = r.steps
    restart = np.where(np.roll(steps.follows_on, -1), np.roll(steps.state, -1), len(r.states))
    return _with_spare_state(r).with_steps(
        next_state=np.where(ends, restart, steps.next_state), terminated=steps.terminated & ~ends
    )


def _not_reset(r: Recording) -> Recording:
    steps = r.steps
    stale = np.where(steps.follows_on, np.roll(steps.next_state, 1), len(r.states))
    moved = steps.opens_episode & (steps.clock > 0)
    # The episode after one of these, which was not recorded, began by writing to its last state.
    spoiled = np.isin(range(len(r.states)), steps.next_state[~np.roll(steps.follows_on, -1)])
    unsure = replace(r, start_error=np.where(spoiled[:, None], UNKNOWN, r.start_error))
    return _with_spare_state(unsure).with_steps(state=np.where(moved, stale, steps.state))


def _first_is_reward(r: Recording) -> Recording:
    first = r.steps.visits == 1
    return r.with_steps(
        alpha=np.where(first, 1.0, r.steps.alpha), terminated=r.steps.terminated | first
    )


REWRITES: dict[str, Callable[[Recording], Recording]] = {
    "no-terminal-mask": lambda r: r.with_steps(terminated=np.zeros(len(r), bool)),
    "truncation-as-termination": lambda r: r.with_steps(
        terminated=r.steps.terminated | r.steps.truncated
    ),
    "truncation-as-termination/any": lambda r: r.with_steps(
        terminated=r.steps.terminated | r.steps.cut_off
    ),
    "truncation-as-termination/own-limit": lambda r: r.with_steps(
        terminated=r.steps.terminated | r.steps.abandoned
    ),
    "truncation-hides-termination": lambda r: r.with_steps(
        terminated=r.steps.terminated & ~r.steps.truncated
    ),
    "terminal-mask-inverted": lambda r: r.with_steps(terminated=~r.steps.terminated),
    "last-update-skipped": lambda r: _skip(r, r.steps.terminated | r.steps.truncated),
    "last-update-skipped/any": lambda r: _skip(r, r.steps.terminated | r.steps.cut_off),
    "terminal-update-skipped": lambda r: _skip(r, r.steps.terminated),
    "truncated-update-skipped": lambda r: _skip(r, r.steps.truncated),
    "only-last-step-learned": lambda r: _skip(r, ~(r.steps.terminated | r.steps.cut_off)),
    "terminal-reward-dropped": lambda r: r.with_steps(reward=r.steps.reward * ~r.steps.terminated),
    "bootstraps-across-reset": lambda r: _across_reset(r, r.steps.terminated | r.steps.cut_off),
    "bootstraps-across-reset/masked": lambda r: _across_reset(
        r, r.steps.cut_off & ~r.steps.terminated
    ),
    "state-not-advanced": lambda r: r.with_steps(state=r.steps.state[_opening(r)]),
    "state-not-reset": _not_reset,
    "max-over-current-row": lambda r: r.with_steps(next_state=r.steps.state),
    "reward-from-wrong-step": lambda r: _previous_reward(r, ~r.steps.opens_episode),
    "reward-from-wrong-step/carried": lambda r: _previous_reward(r, r.steps.follows_on),
    "running-total-as-reward": lambda r: r.with_steps(reward=_episode_total(r)),
    "running-total-as-reward/of-run": lambda r: r.with_steps(reward=np.cumsum(r.steps.reward)),
    "reward-clipped": lambda r: r.with_steps(reward=r.steps.reward.clip(-1, 1)),
    "reward-sign-only": lambda r: r.with_steps(reward=np.sign(r.steps.reward)),
    "first-update-dropped": lambda r: _skip(r, r.steps.visits == 1),
    "first-update-dropped/of-state": lambda r: _skip(r, running_counts(r.steps.state) == 1),
    "first-update-is-reward": _first_is_reward,
    "wrong-cell-written": lambda r: r.with_steps(state=r.steps.next_state),
}


def _overwritten(where: Callable[[Columns], Flags]) -> Shaping:
    return lambda c, amount: np.where(where(c), amount, c.reward)


def _shifted(where: Callable[[Columns], Flags]) -> Shaping:
    return lambda c, amount: c.reward + amount * where(c)


SHAPINGS: dict[str, Shaping] = {
    "reward-scaled": lambda c, amount: c.reward * amount,
    "reward-shifted": lambda c, amount: c.reward + amount,
    "reward-shaped/terminated": _shifted(lambda c: c.terminated),
    "reward-shaped/truncated": _shifted(lambda c: c.truncated),
    "reward-shaped/ended": _shifted(lambda c: c.terminated | c.truncated),
    "reward-shaped/won": _shifted(lambda c: c.terminated & (c.reward > 0)),
    "reward-shaped/stayed": _shifted(lambda c: c.state == c.next_state),
    "reward-shaped/set if terminated": _overwritten(lambda c: c.terminated),
    "reward-shaped/set if truncated": _overwritten(lambda c: c.truncated),
    "reward-shaped/set if ended": _overwritten(lambda c: c.terminated | c.truncated),
    "reward-shaped/set unless terminated": _overwritten(lambda c: ~c.terminated),
    "reward-shaped/set if 0": _overwritten(lambda c: c.reward == 0),
    "reward-shaped/set if lost": _overwritten(lambda c: c.terminated & (c.reward == 0)),
    "reward-shaped/set if won": _overwritten(lambda c: c.terminated & (c.reward > 0)),
    "reward-shaped/set always": _overwritten(lambda c: np.ones(len(c.reward), bool)),
}

# Deviations that come in any amount, which is inferred, and the first guess at it.
AMOUNTS = dict.fromkeys([*SHAPINGS, "expected-sarsa"], 0.0) | {"reward-scaled": 1.0}


def _best_tried(case: Case) -> Any:
    state = case.step.next_state
    tried = (case.next_row[a] for a in case.legal[state] if (state, a) not in case.absent)
    return max(tried, default=0.0)


def _best_once_created(case: Case) -> Any:
    return _best_tried(case._replace(absent=case.absent - {(case.step.state, case.step.action)}))


def _best_of_zeros(case: Case) -> Any:
    state, row = case.step.next_state, case.next_row
    values = (0.0 if (state, a) in case.absent else row[a] for a in case.legal[state])
    return max(values, default=0.0)


def _blend_from_zero(case: Case, aim: float) -> Any:
    old = 0.0 if (case.step.state, case.step.action) in case.absent else case.old
    return old + case.step.alpha * (aim - old)


def taken_or_middle(case: Case) -> Any:
    """Sarsa's next value, or the middle of what it can have been if the action is not known."""
    values, taken = case.next_values or [0.0], case.step.next_action
    return (max(values) + min(values)) / 2 if taken is None else case.next_row[taken]


def expected_value(case: Case, epsilon: float) -> Any:
    """The next state's value under an ε-greedy policy."""
    values = case.next_values or [0.0]
    return (1 - epsilon) * max(values) + epsilon * sum(values) / len(values)


# These only change α or γ, which are fitted anyway.
_NOT_SEARCHED = (
    *("gamma-omitted", "gamma-squared", "td-sign-reversed", "alpha-swapped", "alpha-ignored"),
    "q-learning",
)
RULES: Deviations = {
    **{key: rule for key, rule in DEVIATIONS.items() if key not in (*REWRITES, *_NOT_SEARCHED)},
    "old-value-discounted/always": FORMS["old-value-discounted/always"],
    "sarsa-action-not-taken/same": ("future", lambda c: c.next_row[c.step.action]),
    "old-value-of-next-state": (
        "blend",
        lambda c, aim: c.old + c.step.alpha * (aim - c.next_row[c.step.action]),
    ),
    "max-over-tried-actions/or-zero": ("future", _best_tried),
    "max-over-tried-actions/created-first": ("future", _best_once_created),
    "initial-value-ignored/in-max": ("future", _best_of_zeros),
    "initial-value-ignored/as-old-value": ("blend", _blend_from_zero),
}

# The kernel can replay these, which matters for a long log. The most general come last.
FAST = ["sarsa", *REWRITES, *SHAPINGS]
ALL = list(dict.fromkeys(["sarsa", *REWRITES, *RULES, *AMOUNTS]))


def part_of(key: str) -> str:
    """The part of the update that a deviation replaces. Two cannot replace the same."""
    if key == "expected-sarsa":
        return "future"
    return RULES[key][0] if key in RULES else name_in_catalog(key)
