"""From an explanation of some recordings to findings, and to what the recordings left untested."""

import math
from collections.abc import Sequence
from dataclasses import replace

from refq.oracle.figures import figure
from refq.oracle.replays.declarations import Declared
from refq.oracle.replays.deviations import AMOUNTS, name_in_catalog
from refq.oracle.replays.evidence import describe_step, smallest_case, step_line, written_out
from refq.oracle.replays.following import COMPILE_FROM
from refq.oracle.replays.hypotheses import Hypothesis, misses, predict, replay_under
from refq.oracle.replays.recording import Recording
from refq.oracle.report import Finding, finding

DISCOUNT = "the discount"
REVISIT = "an update of a value that is not 0"
NON_GREEDY = "a next action that is not greedy"
NEGATIVE = "a next state whose values are all negative"
LIVE_END = "termination in a state with values of its own"
TRUNCATION = "truncation"
BOTH_FLAGS = "termination and truncation at once"
BEYOND_ONE = "rewards beyond ±1"
SELF_LOOP = "a step from a state to itself"
MASKS = "actions that differ by state"

# A situation has been exercised if this deviation would have changed an observed value.
SITUATIONS = {
    REVISIT: "old-value-not-subtracted",
    LIVE_END: "no-terminal-mask",
    TRUNCATION: "truncation-as-termination/any",
    BOTH_FLAGS: "truncation-hides-termination",
    NON_GREEDY: "sarsa",
    NEGATIVE: "max-starts-at-zero",
    SELF_LOOP: "write-before-read",
    BEYOND_ONE: "reward-clipped",
    MASKS: "max-over-illegal-actions",
}
# Without these, nothing has been shown that is worth the word "conforms".
ESSENTIAL = (DISCOUNT, REVISIT)


def untested(recordings: Sequence[Recording], hypothesis: Hypothesis) -> list[str]:
    """The situations in which a wrong learner would have given the same results."""
    hypothesis = hypothesis.reference
    rivals = {DISCOUNT: hypothesis.with_numbers({"gamma": hypothesis["gamma"] - 0.01})}
    rivals |= {situation: hypothesis.toggled(key) for situation, key in SITUATIONS.items()}
    for recording in recordings:
        if len(recording) >= COMPILE_FROM:
            for situation in _occurring(recording, hypothesis):
                rivals.pop(situation, None)
        own = predict(recording, hypothesis)
        for situation, rival in list(rivals.items()):
            if len(recording) >= COMPILE_FROM and not _is_worth_replaying(recording, situation):
                continue
            other = predict(recording, rival)
            wider = other._replace(tolerance=other.tolerance + own.tolerance)
            if wider.misses(own.values).any():
                del rivals[situation]
    return list(rivals)


def _is_worth_replaying(recording: Recording, situation: str) -> bool:
    steps = recording.steps
    needs = {
        DISCOUNT: ~steps.terminated,
        NON_GREEDY: steps.next_action >= 0,
        LIVE_END: steps.terminated,
        TRUNCATION: steps.cut_off,
        BOTH_FLAGS: steps.terminated & steps.truncated,
        BEYOND_ONE: abs(steps.reward) > 1,
    }
    return situation in needs and bool(needs[situation].any())


def _occurring(recording: Recording, hypothesis: Hypothesis) -> set[str]:
    """For a recording too long to replay by rules: the situations that occur in it."""
    steps, working = recording.steps, replay_under(recording, hypothesis).working
    live = ~steps.terminated
    occurs = {
        REVISIT: working.old != 0,
        NEGATIVE: working.future < 0,
        SELF_LOOP: live & (steps.state == steps.next_state) & (working.old != 0),
        MASKS: live & ~recording.legal[steps.next_state].all(axis=1),
    }
    return {situation for situation, where in occurs.items() if where.any()}


def nothing_shown(missing: Sequence[str]) -> list[Finding]:
    """A finding if something essential was not exercised."""
    lacking = [situation for situation in ESSENTIAL if situation in missing]
    evidence = f"Beyond rounding, no value depends on {' or on '.join(lacking)}."
    return [finding("too-little-exercised", evidence)] if lacking else []


def shown(
    name: str,
    recordings: Sequence[Recording],
    right: Hypothesis,
    without: Hypothesis | None = None,
    remark: str = "",
) -> Finding:
    """A finding with its smallest failing case."""
    witness = smallest_case(recordings, right, without)
    text, case = written_out(witness, right) if witness else ("", {})
    return finding(name, "\n".join(filter(None, [text, remark])), case)


def findings_of(
    recordings: Sequence[Recording], hypothesis: Hypothesis, declared: Declared
) -> list[Finding]:
    """One finding for each way in which the hypothesis departs from what was declared."""
    numbers = dict(declared.numbers)
    if recordings[0].has_alpha:
        numbers.pop("alpha", None)
    elif hypothesis["alpha"] < 0:
        numbers.setdefault("alpha", -hypothesis["alpha"])
    if not 0 <= hypothesis["gamma"] <= 1:
        numbers.setdefault("gamma", min(1.0, abs(hypothesis["gamma"])))
    right = hypothesis.reference.with_numbers(numbers)

    findings = []
    for key in hypothesis.deviations:
        if key != "sarsa":
            amount = f"The amount is {figure(hypothesis[key])}." if key in AMOUNTS else ""
            without = hypothesis.toggled(key)
            name = name_in_catalog(key)
            if key == "reward-scaled" and math.isclose(hypothesis[key], hypothesis["gamma"]):
                name, amount = "gamma-on-reward", ""
            findings.append(shown(name, recordings, right, without, amount))
    other = hypothesis.toggled("sarsa")
    is_sarsa = "sarsa" in hypothesis.deviations
    if is_sarsa != (declared.algorithm == "sarsa") and _is_refuted(other, recordings):
        name = "sarsa" if is_sarsa else "q-learning"
        findings.append(shown(name, recordings, right.toggled("sarsa"), other))
    for number, meant in numbers.items():
        corrected = hypothesis.with_numbers({number: meant})
        if meant != hypothesis[number] and _is_refuted(corrected, recordings):
            remark = f"Every value fits {number} = {figure(hypothesis[number], 8)}."
            name = name_of_mismatch(number, hypothesis[number], meant)
            findings.append(shown(name, recordings, right, corrected, remark))
    if "gamma" not in numbers:
        findings.append(undeclared_gamma(hypothesis["gamma"]))
    return list({found.name: found for found in findings}.values())


def _is_refuted(hypothesis: Hypothesis, recordings: Sequence[Recording]) -> bool:
    return any(misses(recording, hypothesis).any() for recording in recordings)


def step_sizes_by_ending(recording: Recording) -> Finding:
    """With the measured step sizes of the first steps."""
    lines = [
        f"{step_line(describe_step(recording, t))}: α = {figure(alpha, 4)}"
        for t, alpha in enumerate(recording.steps.alpha[:6].tolist())
    ]
    return finding("step-size-depends-on-ending", "\n".join(lines))


def undeclared_gamma(gamma: float | None) -> Finding:
    found = finding("gamma-undeclared", case={"gamma": gamma})
    if gamma is None:
        return replace(found, summary="The discount was neither declared nor found.")
    return replace(found, summary=f"It is right if γ = {figure(gamma)} is what was meant.")


def name_of_mismatch(number: str, used: float, meant: float, within: float = 1e-5) -> str:
    """The catalog's name for using one value of gamma, alpha or q0 where another was meant."""
    telling = {
        "gamma": {"gamma-omitted": 1.0, "gamma-squared": meant**2},
        "alpha": {"alpha-ignored": 1.0, "alpha-swapped": 1 - meant, "td-sign-reversed": -meant},
        "q0": {"initial-value-ignored": 0.0},
    }
    for name, value in telling[number].items():
        if math.isclose(used, value, abs_tol=within):
            return name
    return "wrong-initial-value" if number == "q0" else f"{number}-scaled"
