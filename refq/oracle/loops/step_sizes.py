"""Measuring step sizes. A state acted in once, for a loud reward, holds α times that reward.

The loop cannot tell such a run from another with the same episode lengths and ends, so a schedule
that goes by steps or episodes is the same in both.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isclose

import numpy as np

from refq.oracle.loops.environment import Episode, Script
from refq.oracle.loops.rig import Probe, Rig
from refq.oracle.loops.scripts import spread
from refq.oracle.replays.recording import Floats, Recording, running_counts

# A step of a script: the number of its episode, and its place in it.
Place = tuple[int, int]

LONGEST_MEASURED_WHOLE = 25
MOST_VISITS = 32


def _responses(probe: Probe) -> tuple[Floats, list[int]]:
    """For each rewarded step, the share of the reward that reached the table; and those steps."""
    recording = probe.recording
    steps = recording.steps
    rewarded = np.flatnonzero(steps.reward)
    shares = recording.table[steps.state, steps.action][rewarded] / steps.reward[rewarded]
    # What is this small is what the entry held before.
    return np.where(np.abs(shares) < 1e-17, 0.0, shares), rewarded.tolist()


def places_of(probe: Probe) -> list[Place]:
    """Where in its script each recorded step was."""
    steps, episodes = probe.recording.steps, probe.script.episodes
    pad, counts = probe.script.pad, running_counts(steps.episode).tolist()
    leads = {
        number: next((i for i, state in enumerate(episode.states) if state != pad), 0)
        for number, episode in episodes.items()
    }
    return [
        (number, leads[number] + count - 1)
        for number, count in zip(steps.episode.tolist(), counts, strict=True)
    ]


def are_equal(sizes: Sequence[float]) -> bool:
    return all(isclose(size, sizes[0], rel_tol=1e-6) for size in sizes)


@dataclass
class StepSizes:
    """What has been measured. `by_visits` holds factors for a pair's or a state's n-th visit."""

    rig: Rig
    survey: dict[int, float] = field(default_factory=dict)
    by_visits: dict[int, float] = field(default_factory=dict)
    counts_states: bool = False
    by_rhythm: dict[object, dict[Place, float]] = field(default_factory=dict)

    def take_survey(self) -> None:
        """Measure the first step of episodes from all over the run."""
        rig = self.rig
        count = min(len(rig.pool), 40, max(1, rig.episodes // 4) if rig.counts_steps else 40)
        last = rig.episodes - 2 - count * rig.counts_steps
        numbers = sorted({0, 1, *spread(0, last, count - 1)})[:count]
        script = rig.script(dict.fromkeys(numbers, Episode([rig.pad] * 2 + [rig.end], [0.0] * 2)))
        sizes = self.at(script, [(number, 0) for number in script.episodes])
        self.survey = {number: size for (number, _), size in sizes.items()}

    @property
    def learning(self) -> list[int]:
        """The surveyed episodes in which the loop learned."""
        return [number for number, size in self.survey.items() if size]

    def at(self, script: Script, places: Sequence[Place]) -> dict[Place, float]:
        """The step sizes of first visits at these places, in runs with the script's rhythm."""
        rhythm = tuple((n, len(e.rewards), *e[2:]) for n, e in script.episodes.items())
        known = self.by_rhythm.setdefault((rhythm, script.pad_length), {})
        waiting, pool = [place for place in places if place not in known], self.rig.pool
        for first in range(0, len(waiting), len(pool)):
            state_at = dict(zip(waiting[first : first + len(pool)], pool, strict=False))
            probe = self.rig.play(self._marked(script, state_at))
            shares, rewarded = _responses(probe)
            states = probe.recording.steps.state[rewarded].tolist()
            share_of = dict(zip(states, shares.tolist(), strict=True))
            known |= {place: share_of[s] for place, s in state_at.items() if s in share_of}
        return {place: known[place] for place in places if place in known}

    def _marked(self, script: Script, state_at: dict[Place, int]) -> Script:
        rig, episodes = self.rig, {}
        for number, episode in script.episodes.items():
            states = [state_at.get((number, i), rig.pad) for i in range(len(episode.rewards))]
            rewards = [0.0 if state == rig.pad else -rig.loud_reward for state in states]
            states.append(rig.end if episode.terminated else rig.pad)
            episodes[number] = episode._replace(states=states, rewards=rewards)
        return Script(episodes, rig.pad, rig.end, script.pad_length)

    def by_time(self, probe: Probe) -> Floats:
        """For each recorded step, the step size of a first visit there, or NaN."""
        places = places_of(probe)
        lengths = Counter(number for number, _ in places)
        whole = sum(lengths.values()) <= 4 * LONGEST_MEASURED_WHOLE
        ends = dict(places)
        wanted = [(n, depth) for n, depth in places if whole or depth in (0, ends[n])]
        known = self.at(probe.script, wanted)
        sizes = []
        for number, depth in places:
            bounds = [known.get((number, 0), np.nan), known.get((number, ends[number]), np.nan)]
            between = bounds[0] if not whole and are_equal(bounds) else np.nan
            sizes.append(known.get((number, depth), between))
        return np.array(sizes)

    def measure_visits(self, first: int, counts_states: bool = False) -> None:
        """Reward only the n-th visit, in a state of its own for each n."""
        rig, counts = self.rig, Counter[tuple[int, int]]()
        goals = dict(zip(rig.pool, range(1, MOST_VISITS + 1), strict=False))
        waiting = list(goals)

        def steer(state: int, action: int, planned: int, _: float) -> tuple[int, float]:
            key, reward = (state, 0 if counts_states else action), 0.0
            counts[key] += 1
            if counts[key] == goals.get(state):
                reward = -rig.loud_reward
                waiting.remove(state)
            return waiting[0] if waiting and planned != rig.end else planned, reward

        length = min(rig.longest, 200, max(2, rig.episodes // 4) if rig.counts_steps else 200)
        episode = Episode([rig.pad] * length + [rig.end], [0.0] * length)
        count = len(goals) ** 2 * rig.interface.n_actions // length + 2
        script = rig.script(dict.fromkeys(range(first, first + count), episode))
        probe = rig.play(replace(script, steer=steer))
        steps, (shares, rewarded) = probe.recording.steps, _responses(probe)
        # Each of these episodes has one step of padding before those that were recorded.
        depths = running_counts(steps.episode)
        places = [(steps.episode.item(t), depths.item(t)) for t in rewarded]
        usual = self.at(script, places)
        self.counts_states = counts_states
        self.by_visits = {
            goals[steps.state.item(t)]: share / usual[place]
            for t, share, place in zip(rewarded, shares.tolist(), places, strict=True)
            if usual.get(place)
        }

    @property
    def depends_on_visits(self) -> bool:
        return not are_equal([1.0, *self.by_visits.values()])

    def applied_to(self, probe: Probe) -> Recording:
        """The probe's recording with the measured step sizes."""
        recording, sizes = probe.recording, _without_gaps(probe, self.by_time(probe))
        if self.depends_on_visits:
            steps, factors = recording.steps, {1: 1.0} | self.by_visits
            episodes_that_learn = np.where(sizes == 0, len(recording.states), 0)
            keys = steps.state + episodes_that_learn
            if not self.counts_states:
                keys = keys * len(recording.actions) + steps.action
            by_count = [factors.get(n, np.nan) for n in running_counts(keys).tolist()]
            sizes = np.where(sizes == 0, 0.0, sizes * by_count)
        return recording.with_alpha(sizes)


def _without_gaps(probe: Probe, sizes: Floats) -> Floats:
    """Only whole episodes and a warm-up may go without learning. Any other gap is no schedule."""
    steps, filled = probe.recording.steps, sizes.copy()
    is_learning = np.nan_to_num(sizes) != 0
    ends = steps.terminated | steps.truncated
    for t in np.flatnonzero(sizes == 0).tolist():
        same_episode = np.flatnonzero(is_learning & (steps.episode == steps.episode[t]))
        if len(same_episode) and is_learning[:t].any():
            filled[t] = sizes[same_episode[np.abs(same_episode - t).argmin()]]
    # If no episode's last step counts, the same goes for episodes that have no other.
    if is_learning.any() and not is_learning[ends].any():
        filled[ends & (filled == 0)] = sizes[is_learning][0]
    return filled


def depends_on_ending(recording: Recording) -> bool:
    """Whether the measured step size jumps on the steps that terminate, or that truncate."""
    steps = recording.steps
    with np.errstate(all="ignore"):
        change = steps.alpha / np.roll(steps.alpha, 1)
    usable = ~steps.opens_episode & np.isfinite(change)
    others = change[usable & ~steps.terminated & ~steps.truncated]
    return len(others) > 3 and any(
        len(jumps) > 1 and (jumps.max() < 0.95 * others.min() or jumps.min() > 1.05 * others.max())
        for jumps in (change[usable & steps.terminated], change[usable & steps.truncated])
    )
