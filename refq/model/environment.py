"""A model as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from refq.errors import RefqError
from refq.model.arguments import whole_number
from refq.model.mdp import MDP


class ModelEnv(gymnasium.Env[int, int]):
    """Samples an `MDP`. Observations and actions are indices.

    `info["action_mask"]` marks the legal actions. Gymnasium lets an agent take any action, so an
    illegal one acts as the state's first legal action, which keeps the state values.
    """

    def __init__(self, mdp: MDP, max_episode_steps: int | None = None) -> None:
        if max_episode_steps is not None:
            max_episode_steps = whole_number("max_episode_steps", max_episode_steps, least=1)
        spaces: Any = gymnasium.spaces
        self.observation_space = spaces.Discrete(mdp.n_states)
        self.action_space = spaces.Discrete(mdp.n_actions)
        self.mdp = mdp
        self.max_episode_steps = max_episode_steps
        self.initial_state_distrib = mdp.start
        self._start_cumulative = self.initial_state_distrib.cumsum()
        self._terminal = mdp.terminal
        self._state: int | None = None
        self._steps = 0

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """The transition table, as Gymnasium's own tabular environments have it."""
        return self.mdp.to_gymnasium()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self._draw(self._start_cumulative), 0
        return self._state, self._info(self._state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if not self.action_space.contains(action):
            raise RefqError(f"The action {action!r} is not one of 0 to {self.mdp.n_actions - 1}.")
        mdp = self.mdp
        if self._terminal[self._state]:
            return self._state, 0.0, True, False, self._info(self._state)
        start, stop = mdp.first_pair[self._state : self._state + 2].tolist()
        pair = start + int(np.argmax(mdp.pair_action[start:stop] == action))
        first, last = mdp.first_outcome[pair : pair + 2].tolist()
        outcome = first + self._draw(mdp.probability[first:last].cumsum())
        self._state = state = int(mdp.next_state[outcome])
        self._steps += 1
        terminated = bool(mdp.terminated[outcome] or self._terminal[state])
        truncated = self.max_episode_steps is not None and self._steps >= self.max_episode_steps
        return state, float(mdp.reward[outcome]), terminated, truncated, self._info(state)

    def _draw(self, cumulative: NDArray[np.float64]) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))

    def _info(self, state: int) -> dict[str, Any]:
        mask = np.zeros(self.mdp.n_actions, dtype=np.int8)
        mask[self.mdp.pair_action[self.mdp.first_pair[state] : self.mdp.first_pair[state + 1]]] = 1
        return {"action_mask": mask}
