"""Probes for where a learner settles. On a deterministic model every relative settles alike.

The model is played in two copies, one of which starts later and is visited less. Where both
copies hold the same value, the learner has stopped moving, however large its steps are.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from refq.oracle.figures import figure
from refq.oracle.loops.environment import Episode
from refq.oracle.loops.scripts import Playwright
from refq.oracle.replays.judging import name_of_mismatch
from refq.oracle.replays.recording import Floats, Recording
from refq.oracle.report import Finding, finding

MOST_EPISODES = 20_000
# Rewards are about 1. Less than this may be a threshold below which a planner stops.
LEAST_ERROR = 0.02
REPEATS = 3
# No overshoot carries the value of a reward of 2 this far.
RUNAWAY = 10


class Chain(NamedTuple):
    """One step to a last state, then one that terminates, for a reward that goes by the action."""

    first_reward: float
    last_rewards: Floats


class Settled(NamedTuple):
    """An entry that has stopped moving, and its next state's least, most and initial worth."""

    is_last: bool
    value: float
    reward: float
    least: float
    most: float
    gap: float
    at_first: float = 0.0

    def bootstraps(self, gamma: float | None) -> bool:
        """Whether the next state counted neither as 0 nor as what a new table holds."""
        stale = (self._replace(least=worth, most=worth) for worth in (0.0, self.at_first))
        return not self.is_last and all(entry.error(gamma) > LEAST_ERROR for entry in stale)

    def error(self, gamma: float | None) -> float:
        gammas = (0.0, 1.0) if gamma is None else (gamma,)
        aims = [self.reward + g * v for g in gammas for v in (self.least, self.most)]
        return max(min(aims) - self.value, self.value - max(aims), 0.0)

    def is_wrong(self, gamma: float | None) -> bool:
        return self.error(gamma) > max(LEAST_ERROR, 20 * self.gap)


def _chains(n_actions: int) -> list[Chain]:
    # Under penalties even a greedy learner tries every action.
    flat, best_first = np.full(n_actions, -2.0), np.array([2.0, *[-0.5] * (n_actions - 1)])
    return [Chain(-0.7, flat), Chain(0.6, best_first), Chain(0.6, best_first[::-1])]


@dataclass
class Settling:
    """A learner that `may_double` may return the sum of two tables."""

    author: Playwright
    gamma: float | None
    may_double: bool
    settled_anywhere: bool = False
    runaway: float = 0.0

    def _play(self, chain: Chain) -> tuple[Recording, int]:
        author, rig = self.author, self.author.rig
        span = min(author.last - author.first + 1, MOST_EPISODES) // (1 + rig.counts_steps)
        episodes: list[Episode] = []
        while len(episodes) < span:
            is_second = len(episodes) >= span // 3 and author.random.random() < 0.33
            x, y = rig.pool[2:4] if is_second else rig.pool[:2]
            episodes.append(Episode([x, y, rig.end], [chain.first_reward * rig.scale, 0.0]))

        def steer(state: int, action: int, planned: int, reward: float) -> tuple[int, float]:
            is_last = state in rig.pool[1:4:2]
            return planned, chain.last_rewards.item(action) * rig.scale if is_last else reward

        script = rig.script(dict(enumerate(episodes, author.first)), steer=steer)
        return rig.play(script).recording, author.first + span // 3

    def _settled(self, chain: Chain) -> Iterator[Settled]:
        rig = self.author.rig
        recording, midway = self._play(chain)
        steps, states = recording.steps, list(rig.pool[:4])
        q = recording.table[states] / rig.scale
        start = np.nan_to_num(rig.start[states]) / rig.scale
        if self.may_double and np.abs(q[1]).max() > 3:
            q, start = q / 2, start / 2
        visits = np.zeros(recording.table.shape)
        np.add.at(visits, (steps.state, steps.action), steps.episode >= midway)
        visits = visits[states]
        if (runaway := np.abs(q[1]).max()) > RUNAWAY * (1 + rig.level / rig.scale):
            self.runaway = max(self.runaway, runaway * rig.scale)
        taken = steps.action[steps.state == states[1]][::-1]
        least, most = _worth(np.array([q[1], q[3], chain.last_rewards]), taken)
        at_first = start[1].max()
        for place, action in np.argwhere((visits[2:] >= 2) & (visits[:2] >= 1.5 * visits[2:])):
            value, gap = q[place, action], abs(q[place, action] - q[place + 2, action])
            if gap < LEAST_ERROR * abs(q[place + 2, action] - start[place + 2, action]):
                self.settled_anywhere |= not place
                if place:
                    yield Settled(True, value, chain.last_rewards[action], 0.0, 0.0, gap)
                else:
                    yield Settled(False, value, chain.first_reward, least, most, gap, at_first)

    def findings(self) -> list[Finding]:
        """Wrong fixed points. Each is found again in further runs, so that it is no chance."""
        rig, wrong = self.author.rig, []
        bootstraps = False
        for chain in _chains(rig.interface.n_actions) * (len(rig.pool) >= 4):
            entries = list(self._settled(chain))
            onward = [entry for entry in entries if entry.bootstraps(self.gamma)]
            bootstraps |= bool(onward)
            wrong += [(chain, entry) for entry in entries if entry.is_wrong(self.gamma)][-1:]
            if self.gamma is None and not wrong:
                tight = [e for e in onward if e.most - e.least < 1e-3 > e.gap]
                self.gamma = next((round((e.value - e.reward) / e.most, 3) for e in tight), None)
        if self.runaway:
            evidence = (
                f"A step that always terminates, with a reward of at most {figure(2 * rig.scale)}, "
                f"reaches a value of size {figure(self.runaway, 4)}."
            )
            return [finding("wrong-fixed-point", evidence)]
        for chain, entry in wrong:
            # A learner that never bootstraps may have a second table that was not yet copied.
            is_sure = bootstraps or entry.is_last
            if is_sure and all(self._recurs(chain, entry) for _ in range(REPEATS - 1)):
                return [self._named(entry)]
        return []

    def _recurs(self, chain: Chain, wrong: Settled) -> bool:
        return any(
            entry.is_wrong(self.gamma)
            and abs(entry.value - wrong.value) < wrong.error(self.gamma) / 5
            for entry in self._settled(chain)
        )

    def _named(self, entry: Settled) -> Finding:
        scale, name = self.author.rig.scale, "wrong-fixed-point"
        reward, got = figure(entry.reward * scale), figure(entry.value * scale, 4)
        if entry.is_last:
            evidence = f"A step that always terminates with the reward {reward} settles at {got}."
            return finding(name, evidence, {"reward": entry.reward * scale})
        used = (entry.value - entry.reward) / entry.most
        if self.gamma is not None and entry.most - entry.least < LEAST_ERROR:
            name = name_of_mismatch("gamma", used, self.gamma, within=0.005)
            name = "wrong-fixed-point" if name == "gamma-scaled" else name
        gamma = "γ" if self.gamma is None else figure(self.gamma)
        evidence = (
            f"A step always pays {reward} and leads to a "
            f"state worth {figure(entry.most * scale, 4)}.\nIt settles at {got}, "
            f"not at {reward} + {gamma} × {figure(entry.most * scale, 4)}."
        )
        return finding(name, evidence, {"reward": entry.reward * scale, "got": entry.value * scale})


def _worth(rows: Floats, latest_first: np.ndarray) -> tuple[float, float]:
    """The range of a state's value under any policy from the uniform or recent one to the best."""
    recent = np.cumsum(rows[:, latest_first], axis=1) / np.arange(1, len(latest_first) + 1)
    return float(min(rows.mean(axis=1).min(), recent.min(initial=np.inf))), float(rows.max())
