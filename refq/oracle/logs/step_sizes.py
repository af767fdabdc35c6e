"""Inferring a changing step size from a log of new values.

Any one update fits some α, so a step counts as checked only against what other steps imply.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from refq.oracle.replays.hypotheses import Hypothesis, replay_under
from refq.oracle.replays.recording import Floats, Indices, Recording

SMALLEST_GROUP = 3
NEIGHBOURS = 3
# A step says little about α if rounding leaves it this uncertain.
VAGUE = 0.02
# Inferred numbers are believed if this share of the steps agrees with them.
AGREEMENT = 0.9
USUAL_GAMMAS = (0.9, 0.99, 0.95, 1.0, 0.8, 0.5, 0.98, 0.999, 0.97, 0.85, 0.7, 0.6)
MOST_STEPS_TRIED = 20_000


class Schedule(NamedTuple):
    """A recording with inferred step sizes, and the share of telling steps that agree with them."""

    kind: str
    recording: Recording
    gamma: float
    agreement: float


def _implied(recording: Recording, rule: Hypothesis) -> tuple[Floats, Floats]:
    """The α that would explain each step on its own, and how uncertain that is."""
    whole = recording.with_alpha(np.ones(len(recording)))
    old, _, aim, tolerance = replay_under(whole, rule).working
    alpha = (recording.steps.value - old) / (aim - old)
    held = replay_under(whole.with_steps(alpha=np.zeros(len(whole))), rule).working.tolerance
    return alpha, (tolerance * np.abs(alpha) + held) / np.abs(aim - old)


def usual_size(recordings: list[Recording], rule: Hypothesis) -> float:
    """The median of the step sizes that single steps imply."""
    sizes = np.concatenate([_implied(recording, rule)[0] for recording in recordings])
    sizes = sizes[np.isfinite(sizes)]
    return float(np.median(sizes)) if len(sizes) else rule["alpha"]


def _by_group(
    keys: Indices, alpha: Floats, error: Floats, telling: Indices
) -> tuple[Floats, Floats]:
    order = telling[np.lexsort((alpha[telling], keys[telling]))]
    groups, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    big = counts >= SMALLEST_GROUP
    middles = order[(firsts + counts // 2)[big]]
    sizes, errors = np.full((2, keys.max() + 1), np.nan)
    sizes[groups[big]], errors[groups[big]] = alpha[middles], error[middles]
    return sizes[keys], errors[keys]


def _by_neighbours(alpha: Floats, error: Floats, telling: Indices) -> tuple[Floats, Floats]:
    """Between the telling steps before and after, as a schedule that moves one way is."""
    edge = np.full(NEIGHBOURS, np.nan)
    windows = sliding_window_view(np.concatenate([edge, alpha[telling], edge]), NEIGHBOURS)
    middles = np.median(windows, axis=1)
    doubts = sliding_window_view(np.concatenate([edge, error[telling], edge]), NEIGHBOURS).max(1)
    steps = np.arange(len(alpha))
    before = np.searchsorted(telling, steps)
    after = np.searchsorted(telling, steps, side="right") + NEIGHBOURS
    spread = np.abs(middles[before] - middles[after]) / 2
    return (middles[before] + middles[after]) / 2, spread + doubts[before] + doubts[after]


def _schedules(recording: Recording, rule: Hypothesis) -> Iterator[Schedule]:
    """A schedule of each kind that enough of the log can test."""
    steps = recording.steps
    alpha, error = _implied(recording, rule)
    telling = np.flatnonzero(error < VAGUE * np.maximum(np.abs(alpha), 1e-3))
    if len(telling) < 4 * NEIGHBOURS:
        return
    kinds: dict[str, Callable[[], tuple[Floats, Floats]]] = {
        "by visits to the pair": lambda: _by_group(steps.visits, alpha, error, telling),
        "by episode": lambda: _by_group(steps.episode, alpha, error, telling),
        "by step": lambda: _by_neighbours(alpha, error, telling),
    }
    for kind, infer in kinds.items():
        sizes, errors = infer()
        tested = telling[errors[telling] < 5 * VAGUE * np.maximum(sizes[telling], 1e-3)]
        if len(tested) >= len(telling) / 2 and np.nanmin(sizes) > -1e-3:
            agreement = np.mean(np.abs(alpha - sizes)[tested] <= (error + errors)[tested])
            timed = recording.with_alpha(sizes).with_steps(alpha_error=np.nan_to_num(errors))
            yield Schedule(kind, timed, rule["gamma"], float(agreement))


def best_schedule(recording: Recording, guess: Hypothesis, given: set[str]) -> Schedule | None:
    """The schedule that most steps agree with, under the γ and the rule that suit it best."""
    is_long = len(recording) > MOST_STEPS_TRIED
    head = recording.excerpt(0, MOST_STEPS_TRIED) if is_long else recording
    gammas = [guess["gamma"]] if "gamma" in given else USUAL_GAMMAS
    ways = ("sarsa", "no-terminal-mask", "truncation-as-termination")
    rules = [guess.with_numbers({"gamma": gamma}) for gamma in gammas]
    rules += [rule.toggled(key) for key in ways for rule in rules]
    best, best_rule = 0.0, guess
    for rule in rules:
        agreement = max((s.agreement for s in _schedules(head, rule)), default=0.0)
        if agreement > best:
            best, best_rule = agreement, rule
        if best == 1:
            break
    found = max(_schedules(recording, best_rule), key=lambda s: s.agreement, default=None)
    if found is None or found.agreement < (1 if "alpha" in given else AGREEMENT):
        return None
    low, high = np.nanpercentile(found.recording.steps.alpha, [1, 99])
    return None if high - low < 1e-3 * high else found
