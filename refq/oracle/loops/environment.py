"""A Gymnasium environment that plays a script and records what the loop does."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from refq.errors import shown
from refq.oracle.replays.recording import Flags

MOST_STEPS_AFTER_AN_END = 20_000
TIME_LIMIT_KEY = "TimeLimit.truncated"


class Episode(NamedTuple):
    """The states that an episode passes, whichever actions are taken, and how it ends."""

    states: Sequence[int]
    rewards: Sequence[float]
    terminated: bool = True
    truncated: bool = False


@dataclass(frozen=True)
class Script:
    """Episodes by their number. The others are padding: `pad_length` steps in the state `pad`.

    `steer(state, action, next_state, reward)` may replace the last two, except in padding.
    """

    episodes: Mapping[int, Episode]
    pad: int
    end: int
    pad_length: int = 1
    pad_reward_of_first_action: float = 0.0
    legal: Flags | None = None
    steer: Callable[[int, int, int, float], tuple[int, float]] | None = None


@dataclass(frozen=True)
class Interface:
    """What the loop expects of an environment. `model` is the one it names, if any."""

    states: Sequence[Hashable]
    n_actions: int
    reset_gives_info: bool = True
    step_gives_truncated: bool = True
    model: Any = None


class Halt(BaseException):
    """Ends a run from inside the environment. It is no Exception, so that loops let it pass."""


@dataclass
class Tape:
    """What one run did. `rows` holds the steps taken outside the states `pad` and `end`."""

    script: Script
    max_steps: int
    rows: list[tuple[int, int, int, int, float, int, bool, bool]] = field(default_factory=list)
    steps: int = 0
    episodes: int = 0
    longest_episode: int = 0
    latest_use: dict[int, int] = field(default_factory=dict)
    keys_read: set[str] = field(default_factory=set)
    steps_after_end: int = 0
    ignored_end: tuple[int, str] | None = None
    bad_action: str | None = None
    latest: tuple[int, Any, float, int] | None = None


class Info(dict[str, Any]):
    """An `info` dict that notes which keys the loop asks for."""

    keys_read: set[str]

    def __getitem__(self, key: str) -> Any:
        self.keys_read.add(key)
        return super().get(key, False) if key == TIME_LIMIT_KEY else super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.keys_read.add(key)
        return super().get(key, default)

    def __contains__(self, key: Any) -> bool:
        self.keys_read.add(key)
        return super().__contains__(key)


class ProbeEnv(gymnasium.Env[Any, Any]):
    """Several of these can share a tape, as when a loop evaluates on a second environment."""

    def __init__(self, interface: Interface, tape: Tape, seed: int) -> None:
        self._interface, self._tape, self._script = interface, tape, tape.script
        self.nS, self.nA = len(interface.states), interface.n_actions
        self.action_space = gymnasium.spaces.Discrete(self.nA, seed=seed)
        self.observation_space = gymnasium.spaces.Discrete(self.nS, seed=seed)
        if interface.model is not None:
            self.observation_space = interface.model.observation_space
            self.spec = interface.model.spec
        pad, length = self._script.pad, self._script.pad_length
        self._padding = Episode([pad] * length + [self._script.end], [0.0] * length)
        self._every_action = np.ones(self.nA, np.int8)
        self._episode: Episode | None = None
        self._number = self._depth = self._state = 0
        self._terminated = self._truncated = False

    def __getattr__(self, name: str) -> Any:
        """The named environment's own attributes, such as FrozenLake's `desc`."""
        model = None if name.startswith("_") else self._interface.model
        if model is None or not hasattr(model.unwrapped, name):
            raise AttributeError(f"'ProbeEnv' object has no attribute {name!r}")
        return getattr(model.unwrapped, name)

    def seed(self, seed: int | None = None) -> None:
        """Part of the old API. The script does not depend on a seed."""

    def render(self, *arguments: Any, **options: Any) -> Any:
        return ""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        # An episode in which no step was taken is offered again.
        if self._episode is None or self._depth:
            self._number = self._tape.episodes
            self._tape.episodes += 1
            self._episode = self._script.episodes.get(self._number, self._padding)
        self._depth, self._state = 0, self._episode.states[0]
        self._terminated = self._truncated = False
        observation = self._interface.states[self._state]
        return (observation, self._info()) if self._interface.reset_gives_info else observation

    def step(self, action: Any) -> Any:
        tape, state = self._tape, self._state
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("Cannot call env.step() before env.reset()")
        index = self._index(action)
        self._state, reward = self._move(self._episode, index)
        tape.latest = state, action, reward, self._state
        if state != self._script.pad and state != self._script.end:
            outcome = reward, self._state, self._terminated, self._truncated
            tape.rows.append((self._number, tape.steps, state, index, *outcome))
        tape.steps += 1
        tape.latest_use[index] = tape.steps
        self._depth += 1
        tape.longest_episode = max(tape.longest_episode, self._depth)
        if tape.steps > tape.max_steps or tape.steps_after_end > MOST_STEPS_AFTER_AN_END:
            raise Halt
        observation, info = self._interface.states[self._state], self._info()
        if self._interface.step_gives_truncated:
            return observation, reward, self._terminated, self._truncated, info
        if self._truncated:
            info[TIME_LIMIT_KEY] = not self._terminated
        return observation, reward, self._terminated or self._truncated, info

    def _index(self, action: Any) -> int:
        try:
            index = int(action)
        except (TypeError, ValueError, OverflowError):
            index = -1
        if index != action or not 0 <= index < self.nA:
            self._tape.bad_action = shown(action)
            raise Halt
        return index

    def _move(self, episode: Episode, action: int) -> tuple[int, float]:
        script, tape = self._script, self._tape
        if self._depth >= len(episode.rewards):
            # As Gymnasium's own do, it goes on. It ends in both ways, in case the loop reads one.
            flag = "terminated" if self._terminated else "truncated"
            if tape.ignored_end is None or flag != tape.ignored_end[1] == "truncated":
                tape.ignored_end = tape.steps, flag
            tape.steps_after_end += 1
            stays, self._terminated, self._truncated = self._terminated, True, True
            return self._state if stays else script.end, 0.0
        outcome = episode.states[self._depth + 1], episode.rewards[self._depth]
        if self._depth + 1 == len(episode.rewards):
            self._terminated, self._truncated = episode.terminated, episode.truncated
        if episode is self._padding:
            return outcome[0], 0.0 if action else script.pad_reward_of_first_action
        return script.steer(self._state, action, *outcome) if script.steer else outcome

    def _info(self) -> Info:
        legal = self._script.legal
        mask = self._every_action.copy() if legal is None else legal[self._state].astype(np.int8)
        info = Info(prob=1.0, action_mask=mask)
        info.keys_read = self._tape.keys_read
        return info
