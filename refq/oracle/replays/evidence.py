"""The smallest failing case of a recording, with its arithmetic written out."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from refq.oracle.figures import figure
from refq.oracle.replays.hypotheses import Hypothesis, filled_in, misses, predict, replay_under
from refq.oracle.replays.recording import Flags, Recording

MOST_STEPS_SHOWN = 5
# Causes are traced only so far, as only a short chain of them is worth showing.
MOST_STEPS_TRACED = 30


class Witness(NamedTuple):
    """An observed value that is wrong, and the steps that it depends on, in order."""

    recording: Recording
    observation: int
    steps: list[int]


def _causes(recording: Recording, observation: int) -> list[int]:
    last = recording.written_by.item(observation)
    if last < 0 or len(recording.logged):
        return [last] * (last >= 0)
    c, found = recording.steps, [last]
    pairs, rows = {(c.state[last], c.action[last])}, {c.next_state[last]}
    for t in range(last - 1, max(-1, last - 100 * MOST_STEPS_TRACED), -1):
        if (c.state[t], c.action[t]) in pairs or c.state[t] in rows:
            found.append(t)
            pairs.add((c.state[t], c.action[t]))
            if not c.terminated[t]:
                rows.add(c.next_state[t])
            if len(found) == MOST_STEPS_TRACED:
                break
    return found[::-1]


def witnesses(recordings: Sequence[Recording], wrong: Sequence[Flags]) -> list[Witness]:
    """The earliest of the flagged values in each recording, those with the fewest causes first."""
    found = []
    for recording, flags in zip(recordings, wrong, strict=True):
        observations = np.flatnonzero(flags)
        earliest = observations[np.argsort(recording.written_by[observations], kind="stable")]
        chosen = earliest[: 1 if len(recording.logged) else 12].tolist()
        found += [Witness(recording, i, _causes(recording, i)) for i in chosen]
    # An entry that no step wrote shows little of how it came to be wrong.
    return sorted(found, key=lambda witness: len(witness.steps) or MOST_STEPS_TRACED)


def smallest_case(
    recordings: Sequence[Recording], right: Hypothesis, without: Hypothesis | None = None
) -> Witness | None:
    """A value that a correct learner does not give.

    `without` is the learner's rule less the one fault to be shown. Then the value is one that it
    gets wrong too, and if possible one on which its other faults have no bearing.
    """
    expected = [predict(recording, right) for recording in recordings]
    wrong = [p.misses(r.observed) for p, r in zip(expected, recordings, strict=True)]
    choices = [wrong]
    if without is not None:
        both = [w & misses(r, without) for w, r in zip(wrong, recordings, strict=True)]
        alone = [
            flags & ~p.misses(predict(r, without).values)
            for flags, p, r in zip(both, expected, recordings, strict=True)
        ]
        # In a log of new values, the first wrong step is the one to show.
        choices = [both, wrong] if len(recordings[0].logged) else [alone, both, wrong]
    return next((w for flags in choices for w in witnesses(recordings, flags)), None)


def describe_step(recording: Recording, t: int) -> dict[str, Any]:
    """A step as plain data. Steps are numbered from 1."""
    c = recording.steps
    return {
        "step": c.clock.item(t) + 1,
        "state": recording.states[c.state[t]],
        "action": recording.actions[c.action[t]],
        "reward": c.reward.item(t),
        "next_state": recording.states[c.next_state[t]],
        "terminated": c.terminated.item(t),
        "truncated": c.truncated.item(t) or c.abandoned.item(t),
    }


def step_line(step: dict[str, Any]) -> str:
    ends = "".join(f", {flag}" for flag in ("terminated", "truncated") if step[flag])
    return (
        f"step {step['step']}: state {step['state']!r}, action {step['action']!r}, "
        f"reward {figure(step['reward'])}, next state {step['next_state']!r}{ends}"
    )


def _entry(recording: Recording, state: int, action: int) -> str:
    return f"q[{recording.states[state]!r}, {recording.actions[action]!r}]"


def written_out(witness: Witness, right: Hypothesis) -> tuple[str, dict[str, Any]]:
    """What a correct learner computes and what this one has, as text and as data."""
    recording, observation, steps = witness
    state, action = recording.pair_of(observation)
    got = recording.observed.item(observation)
    expected = predict(recording, right).values.item(observation)
    if observation >= len(recording.logged) and recording.absent[state, action]:
        got = right.start_of(recording).item(state, action)
        expected += got
    digits = next((n for n in range(6, 17) if figure(got, n - 1) != figure(expected, n - 1)), 17)
    shown = steps[-MOST_STEPS_SHOWN:]
    lines = ["(after earlier steps)"] * (shown != steps)
    lines += _arithmetic(recording, right, shown, digits)
    source = "the log has" if observation < len(recording.logged) else "the table has"
    lines.append(
        f"{_entry(recording, state, action)} should be {figure(expected, digits)}"
        f"{'' if steps else ', as no step updates it'}, but {source} {figure(got, digits)}."
    )
    case = {
        "steps": [describe_step(recording, t) for t in steps],
        "state": recording.states[state],
        "action": recording.actions[action],
        "expected": expected,
        "got": got,
    }
    if observation < len(recording.logged):
        case["step"] = recording.steps.clock.item(steps[0]) + 1
    return "\n".join(lines), case


def _arithmetic(
    recording: Recording, right: Hypothesis, steps: list[int], digits: int
) -> Iterator[str]:
    def operand(x: float) -> str:
        return f"({figure(x, digits)})" if x < 0 else figure(x, digits)

    c, working = filled_in(recording, right).steps, replay_under(recording, right).working
    for t in steps:
        aim = figure(c.reward[t], digits)
        if not c.terminated[t]:
            aim += f" + {operand(right['gamma'])} × {operand(working.future[t])}"
        yield step_line(describe_step(recording, t))
        yield (
            f"  {_entry(recording, c.state[t], c.action[t])} = {figure(working.old[t], digits)} + "
            f"{operand(c.alpha[t])} × ({aim} − {operand(working.old[t])}) = "
            f"{figure(working.new[t], digits)}"
        )
