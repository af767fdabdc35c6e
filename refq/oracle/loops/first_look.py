"""What the first run with rewards shows of a loop's habits."""

import math
from dataclasses import replace

import numpy as np

from refq.oracle.loops.environment import Episode
from refq.oracle.loops.rig import Probe, Rig
from refq.oracle.loops.running import Stopped
from refq.oracle.loops.storage import is_unchanged, visited_values
from refq.oracle.replays.rounded_numbers import printing_error
from refq.oracle.report import finding


def first_look(rig: Rig) -> tuple[Rig, list[str]]:
    """The rig with the loop's rounding, and notes. Stops if one run changes the next."""
    state = rig.pool[-1]
    # No short decimal comes of this reward unless the loop rounds.
    episodes = dict.fromkeys(range(3), Episode([state, rig.end], [math.pi / 4 * rig.scale]))
    probe = rig.play(rig.script(episodes, pad_reward_of_first_action=0.5 * rig.scale))
    if not is_unchanged(probe.recording):
        after = rig.play(rig.script({})).recording
        if np.array_equal(after.table[state], probe.recording.table[state]):
            evidence = "A run began with the values of the run before. Make the table in train."
            raise Stopped(finding("cannot-be-probed", evidence))
        # Twice the rounding, since it also blurs the numbers that are fitted.
        rounding = 2 * float(printing_error(visited_values(probe.recording), 2).min())
        rig = replace(rig, rounding=rounding)
    return rig, _on_exploration(probe)


def _on_exploration(probe: Probe) -> list[str]:
    """A note if the loop stops exploring once one action has paid."""
    half, n_actions = probe.tape.steps // 2, probe.rig.interface.n_actions
    if half < 100 * n_actions or sum(step > half for step in probe.tape.latest_use.values()) > 1:
        return []
    return [
        f"Exploration dies: it took one action of {n_actions} in all of its last {half:,} steps. "
        "Convergence needs every pair to be visited for ever."
    ]
