"""The scripts whose results are compared with the kernel's replay.

Most share one rhythm of episodes, so that one measurement of the step sizes serves them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from random import Random
from typing import Any

import numpy as np

from refq.oracle.loops.environment import Episode, Script
from refq.oracle.loops.rig import Rig

TERMINATED, TRUNCATED, BOTH = (True, False), (False, True), (True, True)
RHYTHM = (
    *((1, TERMINATED), (2, TERMINATED), (3, TRUNCATED), (4, BOTH)),
    *((2, TRUNCATED), (5, TERMINATED), (2, BOTH), (3, TERMINATED)),
)
# A loop with very few episodes gets longer ones.
SHORT_RUN_RHYTHM = ((20, TERMINATED), (6, TRUNCATED), (6, BOTH), (6, TERMINATED))
# What code may compare a reward with, placed so that RHYTHM ends episodes on them and does not.
SPECIAL_REWARDS = (
    *(1, 1, -1, 5e-4, -1, 0, 1, 10, -10, 20, -1, 1),
    *(-1, 5e-4, -100, 1, 0, 100, -100, -100, 1, 10),
)
LONG_RUN_STEPS = 40_000
LONGEST_PADDING = 250
DENSE_STEPS = 2000


def padding_for_a_long_run(rig: Rig) -> int:
    """How long to make the episodes that pad a run, if its step counter is to get high."""
    wanted = min(LONG_RUN_STEPS, rig.runner.max_steps // 2) // rig.episodes
    return 1 if rig.counts_steps else max(1, min(wanted, rig.longest, LONGEST_PADDING))


def spread(first: int, last: int, count: int) -> list[int]:
    """Up to `count` episode numbers, from `first` to `last`."""
    return sorted({int(number) for number in np.linspace(first, max(first, last), count)})


@dataclass(frozen=True)
class Playwright:
    """Writes random scripts for the episodes from `first` to `last`, in which the loop learns.

    Penalties are multiplied by `severity`.
    """

    rig: Rig
    random: Random
    first: int
    last: int
    severity: float = 1.0

    def _small(self) -> float:
        """Small enough for a plain softmax, and with few digits for the report."""
        if self.random.random() < 0.1:
            return 0.0
        return self.random.choice((1, 1, 1, -1)) * self.random.randint(11, 99) / 100

    def _cast(self, count: int) -> list[int]:
        return self.random.sample(self.rig.pool, min(count, len(self.rig.pool)))

    def _walk(
        self,
        cast: Sequence[int],
        length: int,
        ending: tuple[bool, bool],
        reward: Callable[[], float],
        ends_live: bool = False,
    ) -> Episode:
        terminated, truncated = ending if self.rig.can_truncate else TERMINATED
        states = [self.random.choice(cast)]
        for _ in range(length):
            states.append(states[-1] if self.random.random() < 0.1 else self.random.choice(cast))
        if terminated and not ends_live:
            states[-1] = self.rig.end
        rewards = [reward() * self.rig.scale for _ in range(length)]
        return Episode(states, rewards, terminated, truncated)

    def _in_rhythm(
        self, cast: list[int], reward: Callable[[], float], ends_live: bool = False, **options: Any
    ) -> Script:
        rhythm = RHYTHM if self.rig.episodes > len(RHYTHM) else SHORT_RUN_RHYTHM
        episodes = [self._walk(cast, *beat, reward, ends_live) for beat in rhythm]
        return self.rig.script(dict(enumerate(episodes, self.first)), **options)

    def plain(self, n_states: int) -> Script:
        return self._in_rhythm(self._cast(n_states), self._small)

    def opening(self) -> Script:
        """It begins with a few steps that no later one touches, which make short failing cases."""
        if len(self.rig.pool) < 8 or self.rig.episodes <= len(RHYTHM) + 1:
            return self.plain(9)
        a, b, c, d, e, *others = self._cast(11)
        script = self._in_rhythm(others, self._small)
        end, unit = self.rig.end, self.rig.scale
        first_three = [
            Episode([a, end], [0.7 * unit]),
            Episode([b, a, end], [0.2 * unit, 0.4 * unit]),
            Episode([c, d, e, c], [0.6 * unit, 0.1 * unit, 0.3 * unit], False, True),
        ]
        fixed = dict(enumerate(first_three[: 2 + self.rig.can_truncate], self.first))
        return self.rig.script({**script.episodes, **fixed})

    def unrewarded(self) -> Script:
        return self._in_rhythm(self._cast(9), lambda: 0.0)

    def special_rewards(self) -> Script:
        rewards = cycle(SPECIAL_REWARDS)
        return self._in_rhythm(list(self.rig.pool[:3]), lambda: next(rewards))

    def live_ends(self) -> Script:
        """Episodes terminate in states that are also acted in."""
        return self._in_rhythm(self._cast(3), lambda: abs(self._small()), ends_live=True)

    def _penalty(self) -> float:
        size = self.severity + 100 * self.rig.level / self.rig.scale
        return -self.random.randint(20, 300) / 100 * size

    def negative(self, n_states: int = 2) -> Script:
        """So few states that every action of one gets a negative value."""
        return self._in_rhythm(self._cast(n_states), self._penalty)

    def large(self) -> Script:
        def reward() -> float:
            return self.random.choice((1, 1, -1)) * round(10 ** self.random.uniform(0.3, 7), 1)

        return self._in_rhythm(self._cast(6), reward)

    def masked(self, empty_at_end: bool = False) -> Script:
        """Each state has few legal actions, whose values turn negative."""
        cast, n_actions = self._cast(4), self.rig.interface.n_actions
        legal = np.ones(self.rig.start.shape, bool)
        for i, state in enumerate(cast):
            legal[state] = np.isin(range(n_actions), [-i % n_actions, (i // 2 - 1) % n_actions])
        legal[self.rig.end] = not empty_at_end
        return self._in_rhythm(cast, self._penalty, legal=legal)

    def dense(self) -> Script:
        """Many visits to each pair."""
        return self._long_walks(self._cast(3), self._small)

    def scattered(self) -> Script:
        """Costs in many states, whose rows then mix negative values with untouched ones."""
        return self._long_walks(list(self.rig.pool), lambda: -abs(self._small()))

    def _long_walks(self, cast: list[int], reward: Callable[[], float]) -> Script:
        length = min(self.rig.longest, LONGEST_PADDING)
        if self.rig.counts_steps:
            length = min(length, max(1, self.rig.episodes // 10))
        count = min(DENSE_STEPS // length, len(self.rig.pool), 40)
        walks = [self._walk(cast, length, TERMINATED, reward) for _ in range(count)]
        return self.rig.script(dict(enumerate(walks, self.first)))

    def late(self) -> Script:
        """Short episodes all through a long run, and one that meets the loop's own limit."""
        rig, cast = self.rig, self._cast(3)
        last = self.last - 20 * rig.counts_steps
        numbers = sorted({*spread(self.first, last, 5), max(self.first, last - 1)})
        episodes = {n: self._walk(cast, 2, TERMINATED, lambda: abs(self._small())) for n in numbers}
        if rig.limit and not (rig.counts_steps and 4 * rig.limit > rig.episodes):
            cut = self._walk(cast, 2, TERMINATED, lambda: 0.5)
            lead = rig.limit - 1
            # The step that the limit cuts off leads to a state that has a value by then.
            states = [*[rig.pad] * lead, cut.states[0], episodes[numbers[0]].states[1], rig.end]
            number = numbers[len(numbers) // 2] + 1
            episodes[number] = Episode(states, [*[0.0] * lead, *cut.rewards])
        return rig.script(episodes, pad_length=padding_for_a_long_run(rig))
