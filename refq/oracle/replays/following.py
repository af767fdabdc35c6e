"""The kernel's replay, with the distance from it that rounding can account for."""

from typing import Any, NamedTuple

import numpy as np

from refq.kernel.learning import Steps, drift_step, replay_step, target
from refq.oracle.replays.recording import Floats, Recording

# An update rounds each operand a few times, whichever way it is written.
ROUNDINGS = 8
# The tolerance of an entry about which nothing can be said. It is finite, as 0 × ∞ is NaN.
UNKNOWN = 1e150
# Shorter recordings are replayed sooner than numba starts.
COMPILE_FROM = 5000


class Doubts(NamedTuple):
    """What is uncertain at each step, and the values that replace the replay's own.

    `growth` is the factor by which an error of the next state's value enters a target: mostly γ.
    """

    roundoff: float
    growth: float
    slack: Any
    alpha_error: Any
    any_next_action: Any
    value: Any
    value_error: Any


class Working(NamedTuple):
    """Each step's arithmetic: the entry before, the next state's value, the entry after."""

    old: Any
    future: Any
    new: Any
    tolerance: Any


class Replay(NamedTuple):
    """The arithmetic, and the (S, A) table that it ends in."""

    working: Working
    table: Floats
    tolerance: Floats


def follow(
    q: Any,
    drift: Any,
    gamma: float,
    steps: Steps[float],
    damped: Steps[float],
    doubts: Doubts,
    working: Working,
) -> None:
    """Replay `steps`. `damped` has the same steps with each α within [0, 1], for the drift."""
    for t in range(steps.length):
        pair, start, stop = steps.pair[t], steps.next_start[t], steps.next_stop[t]
        old, reward, alpha = q[pair], steps.reward[t], abs(steps.alpha[t])
        future = target(q, 1.0, 0.0, steps.terminated[t], start, stop)
        slip = ROUNDINGS * doubts.roundoff * (abs(old) + alpha * (abs(reward) + abs(future)))
        slip += doubts.slack[t] + doubts.alpha_error[t] * abs(reward + gamma * future - old)
        worst = future
        if doubts.any_next_action[t]:
            for other in range(start, stop):
                worst = min(worst, q[other])
        replay_step(q, gamma, steps, t)
        if worst < future:
            # Sarsa chose an action that was never taken, so any entry of the row may have served.
            half = steps.alpha[t] * gamma * (future - worst) / 2
            q[pair] -= half
            future, slip = (future + worst) / 2, slip + abs(half)
        drift_step(drift, doubts.growth, damped, t, slip)
        working.old[t], working.future[t] = old, future
        working.new[t], working.tolerance[t] = q[pair], drift[pair] + doubts.value_error[t]
        if doubts.value[t] == doubts.value[t]:
            q[pair], drift[pair] = doubts.value[t], doubts.value_error[t]


def replay_recording(recording: Recording, gamma: float, roundoff: float, sarsa: bool) -> Replay:
    """Replay a recording whose step sizes and initial values are filled in."""
    columns, legal, length = recording.steps, recording.legal, len(recording)
    pair_of = (np.cumsum(legal) - 1).reshape(legal.shape)
    first_pair = np.concatenate([[0], np.cumsum(legal.sum(axis=1))])
    start, stop = first_pair[columns.next_state], first_pair[columns.next_state + 1]
    any_next_action = sarsa & (columns.next_action < 0) & ~columns.terminated
    if sarsa:
        taken, known = pair_of[columns.next_state, columns.next_action], columns.next_action >= 0
        start, stop = np.where(known, taken, start), np.where(known, taken + 1, stop)
    unmeasured = np.isnan(columns.alpha)
    alpha = np.where(unmeasured, 0.0, columns.alpha)
    slack = np.where(unmeasured, UNKNOWN, columns.slack)

    loop, ready = follow, np.ndarray.tolist
    if length >= COMPILE_FROM:
        from refq.compiled import entry

        loop, ready = entry(follow), np.array  # type: ignore[assignment]
    pair = pair_of[columns.state, columns.action]
    inputs = pair, columns.reward, columns.terminated, start, stop, alpha
    steps: Steps[float] = Steps(length, *map(ready, inputs))
    # An α above 1 leaves α − 1 of an error, as 2 − α would, and passes on more of the next.
    damped_alpha = np.where(alpha > 1, np.maximum(2 - alpha, 0.01), np.maximum(alpha, 0))
    growth = abs(gamma) * float(np.max(alpha[alpha > 1] / damped_alpha[alpha > 1], initial=1))
    damped = steps._replace(alpha=ready(damped_alpha))
    resumed = recording.resumed_from
    doubted = slack, columns.alpha_error, any_next_action, resumed, columns.value_error
    working = Working(*(ready(np.zeros(length)) for _ in Working._fields))
    q, drift = ready(recording.start[legal]), ready(recording.start_error[legal])
    loop(
        q,
        drift,
        float(gamma),
        steps,
        damped,
        Doubts(roundoff, growth, *map(ready, doubted)),
        working,
    )

    table, tolerance = np.zeros(legal.shape), np.zeros(legal.shape)
    table[legal], tolerance[legal] = q, drift
    return Replay(Working(*map(np.asarray, working)), table, tolerance)
