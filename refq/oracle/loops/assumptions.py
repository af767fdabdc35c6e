"""Probes for what a loop may assume of its own environment, and so be right only there."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from refq.oracle.loops import storage
from refq.oracle.loops.rig import Probe
from refq.oracle.loops.running import Stopped
from refq.oracle.loops.scripts import Playwright
from refq.oracle.replays.hypotheses import Hypothesis

# A stand-in for −∞ that is lower than these penalties make a value is as good as −∞.
SEVERITY = 1e5


def probes(author: Playwright, rule: Hypothesis) -> Iterator[tuple[str, str, Probe | None]]:
    """The finding if a probe goes wrong, what it tries, and the probe if it could be played."""
    # Under other faults, a wrong value may only be another form of the same one.
    is_sound = set(rule.deviations) <= {"sarsa", "no-terminal-mask"}
    situation = f"more than {author.rig.interface.n_actions} actions"
    yield "wrong-with-more-actions", situation, _more_actions(author) if is_sound else None
    situation = "the first state, and round or tiny rewards"
    yield "wrong-on-special-values", situation, _special_values(author) if is_sound else None
    yield "wrong-on-low-values", "very low values", _low_values(author) if is_sound else None


def _more_actions(author: Playwright) -> Probe | None:
    """A max may be written for four actions, though the loop takes any that it is offered."""
    rig, usual = author.rig, author.rig.interface.n_actions
    if rig.is_resizable:
        wide = rig.resized(len(rig.start), usual + 2)
        with suppress(Stopped):
            probe = wide.play(replace(author, rig=wide).negative(1))
            if (probe.recording.steps.action >= usual).any():
                return probe
    return None


def _special_values(author: Playwright) -> Probe | None:
    """Other probes keep the first state, which is false in Python, for padding."""
    *others, last = author.rig.pool
    rig = replace(author.rig, pad=last, pool=[author.rig.pad, *others])
    with suppress(Stopped):
        probe = rig.play(replace(author, rig=rig).special_rewards())
        if len(probe.recording) and not storage.not_finite(probe):
            return probe
    return None


def _low_values(author: Playwright) -> Probe | None:
    """A max may start at −999, or an illegal action be given that value."""
    rig, severe = author.rig, replace(author, severity=SEVERITY)
    if not rig.holds_large_values:
        return None
    with suppress(Stopped):
        probe = rig.play(severe.masked() if rig.reads_masks else severe.negative(1))
        if probe.keeps_to_masks and not storage.not_finite(probe):
            return probe
    return None
