"""A `Learner` is set up once for a model and settings; each of its `Run`s advances by itself."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefqError
from refq.learners import state
from refq.learners.algorithms import look_ahead
from refq.learners.arithmetic import Arithmetic
from refq.learners.loop import Loop, loop_for
from refq.learners.sampling import key_of, lottery_of
from refq.learners.schedules import Schedule, refusing_bad_values
from refq.learners.settings import Settings, read_rate
from refq.learners.tables import initial_table, per_state, require_finite
from refq.model.arguments import LARGEST_COUNT, whole_number
from refq.model.experience import Log
from refq.model.mdp import MDP
from refq.model.policies import policy_rows

# Monte Carlo keeps an episode in memory, so this is its step limit if none is lower.
LONGEST_REMEMBERED_EPISODE = 100_000
# Fetching ahead costs more than it saves on a model that fits in the processor's cache.
CACHED_OUTCOMES = 2**17


class Learner:
    """The tables and compiled functions that runs share. Any thread may start a run."""

    def __init__(self, mdp: MDP, settings: Settings, *, exact: bool = False) -> None:
        self.mdp, self.settings = mdp, settings
        self.arithmetic = arithmetic = Arithmetic(exact, mdp.exact_gamma)
        if exact and settings.algorithm == "expected-sarsa" and settings.k is not None:
            raise RefqError("A mean under the softmax is irrational, so it cannot be exact.")
        self.q0 = initial_table(mdp, settings.q0, arithmetic, by_state=settings.algorithm == "td0")
        self.alpha = arithmetic.schedule(
            read_rate("alpha", settings.chosen_alpha(mdp.is_discounted))
        )
        self.epsilon = Schedule()
        if settings.behavior_name == "epsilon-greedy":
            self.epsilon = arithmetic.schedule(settings.exploration)
        algorithm = settings.algorithm
        restarts = mdp.start if settings.restart == "start" else ~mdp.terminal
        ends = mdp.terminated | mdp.terminal[mdp.next_state]
        weights, chances = self._policy()
        self.plan = state.Plan(
            model=mdp.exact if exact else mdp.floats,
            pair_state=mdp.pair_state,
            pair_action=mdp.pair_action,
            outcomes=lottery_of(mdp.first_outcome, mdp.probability, 2 * mdp.next_state + ends),
            restarts=lottery_of([0, mdp.n_states], restarts),
            policy=lottery_of(mdp.first_pair, weights),
            chances=chances,
            log_k=settings.log_k,
            every_visit=algorithm == "monte-carlo-every-visit",
            max_episode_steps=self._step_limit(),
            copy_period=self._copy_period(),
            rule=arithmetic.rule(algorithm) if callable(algorithm) else None,
        )

    def start(
        self, seed: int = 0, run: int = 0, *, log_steps: int = 0, count_intervals: bool = False
    ) -> "Run":
        """A run that depends only on these settings, the seed and its number."""
        key = key_of(whole_number("seed", seed, least=0, most=2**128), run)
        algorithm, behavior = self.settings.algorithm, self.settings.behavior_name
        sampling = self.settings.sampling_name
        loop = loop_for(
            "own" if callable(algorithm) else algorithm.removesuffix("-every-visit"),
            "fixed" if behavior == "uniform" else behavior,
            sampling,
            has_target_table=self.plan.copy_period > 0,
            counts_intervals=count_intervals,
            fetches_ahead=sampling == "pairs" and self.mdp.n_outcomes > CACHED_OUTCOMES,
        )
        return Run(self, loop, _fresh_workspace(self, key, log_steps))

    def _policy(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """The fixed or uniform policy: in floats to draw from, and in the numbers of the run."""
        mdp, name = self.mdp, self.settings.behavior_name
        weights = 1 / np.diff(mdp.first_pair)[mdp.pair_state]
        chances = weights
        if name == "fixed":
            pairs, rows = policy_rows(mdp, self.settings.behavior)
            weights = chances = np.zeros(mdp.n_pairs)
            weights[pairs] = rows.floats
            if self.arithmetic.exact:
                chances = self.arithmetic.zeros(mdp.n_pairs)
                chances[pairs] = rows.exact()
        elif self.arithmetic.exact:
            counts = np.diff(mdp.first_pair)[mdp.pair_state].tolist()
            chances = self.arithmetic.numbers([Fraction(1, count) for count in counts], "policy")
        return weights, chances

    def _step_limit(self) -> int:
        most = LONGEST_REMEMBERED_EPISODE if self.settings.is_monte_carlo else LARGEST_COUNT
        return min(int(self.settings.max_episode_steps or most), most)

    def _copy_period(self) -> int:
        period, sweep = int(self.settings.target_period or 0), self.mdp.n_pairs
        if self.settings.sampling_name != "synchronous":
            return period
        if period % sweep:
            raise RefqError(f"target_period must be a whole number of sweeps of {sweep} steps.")
        # Targets that all come from the old table are those of a table copied once a sweep.
        return period or sweep


class Run:
    """One run. `advance` frees the GIL, and where it stops has no effect on what follows."""

    def __init__(self, learner: Learner, loop: Loop, work: state.Workspace) -> None:
        self.learner, self._loop, self._work = learner, loop, work
        self._position = state.Position()

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        return self._position.t

    def advance(self, last_step: int) -> None:
        """Go on until `last_step` steps have been taken in all."""
        learner, work = self.learner, self._work
        if last_step < self.steps or 0 < len(work.record.outcome) < last_step:
            raise RefqError(f"A run cannot go back, or past its log, to step {last_step}.")
        with refusing_bad_values({"step size": work.alpha, "exploration rate": work.epsilon}):
            position = learner.arithmetic.call(
                self._loop, learner.plan, work, self._position, int(last_step)
            )
        self._position = state.Position(*position)

    @property
    def q(self) -> NDArray[Any]:
        """A copy of the table, with one entry for each legal pair."""
        learner, tables = self.learner, self._work.tables
        q = tables.q
        if learner.settings.algorithm == "td0":
            q = q.copy()
            learner.arithmetic.call(look_ahead, learner.plan.model, tables.learned, q, 0, len(q))
        return require_finite(learner.arithmetic.result(q))

    @property
    def v(self) -> NDArray[Any]:
        """State values: TD(0)'s own, the mean of `q` under an evaluated policy, or else its max."""
        learner, mdp = self.learner, self.learner.mdp
        if learner.settings.algorithm == "td0":
            return require_finite(learner.arithmetic.result(self._work.tables.learned))
        if learner.settings.evaluates_policy:
            chances = learner.arithmetic.result(learner.plan.chances)
            return per_state(mdp, np.add, chances * self.q)
        return per_state(mdp, np.maximum, self.q)

    @property
    def visits(self) -> NDArray[np.int64]:
        """How often each legal pair was taken; for Monte Carlo, within the step limit."""
        return np.array(self._work.tables.visits, np.int64)

    @property
    def intervals(self) -> int:
        """How many covering intervals are complete, if the run was started to count them."""
        return int(self._work.intervals.totals[0])

    @property
    def unused_steps(self) -> int:
        """The steps of an unfinished episode, from which Monte Carlo has not learned."""
        return self._position.episode_steps if self.learner.settings.is_monte_carlo else 0

    def log(self) -> Log:
        """The steps taken, if the run was started with `log_steps`."""
        mdp, settings = self.learner.mdp, self.learner.settings
        result = self.learner.arithmetic.result
        record = state.Record._make(column[: self.steps] for column in self._work.record)
        pair = mdp.first_outcome.searchsorted(record.outcome, side="right") - 1
        next_state = mdp.next_state[record.outcome]
        terminated = mdp.terminated[record.outcome] | mdp.terminal[next_state]
        next_action = np.append(mdp.pair_action, state.NONE)[record.next_pair]
        return Log(
            states=mdp.states,
            actions=mdp.actions,
            state=mdp.pair_state[pair],
            action=mdp.pair_action[pair],
            reward=result(self.learner.plan.model.reward)[record.outcome],
            next_state=next_state,
            terminated=terminated,
            truncated=record.ended & ~terminated & (settings.sampling_name == "trajectory"),
            next_action=next_action if settings.algorithm == "sarsa" else None,
            alpha=None if settings.is_monte_carlo else result(record.alpha),
            value=None if settings.is_monte_carlo else result(record.value),
            legal=mdp.legal,
            gamma=mdp.exact_gamma if self.learner.arithmetic.exact else mdp.gamma,
        )


def _fresh_workspace(learner: Learner, key: np.uint64, log_steps: int) -> state.Workspace:
    mdp, arithmetic = learner.mdp, learner.arithmetic
    tables = _fresh_tables(learner)
    ranking = state.Ranking(
        favorite=mdp.first_pair[:-1].clip(max=mdp.n_pairs - 1),
        # No favorite beats the largest entry, so each state is scanned on its first visit.
        rival=np.full(mdp.n_states, tables.q.max()),
    )
    remembered = learner.plan.max_episode_steps if learner.settings.is_monte_carlo else 0
    episode = state.Episode(
        pair=np.zeros(remembered, np.int64),
        outcome=np.zeros(remembered, np.int64),
        is_first=np.zeros(remembered, bool),
        last_seen=np.zeros(mdp.n_pairs if remembered else 0, np.int64),
        tail=arithmetic.zeros(1),
    )
    record = state.Record(
        outcome=np.zeros(log_steps, np.uint32),
        next_pair=np.zeros(log_steps, np.int64),
        ended=np.zeros(log_steps, bool),
        alpha=arithmetic.zeros(log_steps),
        value=arithmetic.zeros(log_steps),
    )
    schedules = learner.alpha.for_new_run(), learner.epsilon.for_new_run()
    weights = np.zeros(mdp.n_pairs if learner.settings.behavior_name == "softmax" else 0)
    intervals = state.Intervals(np.zeros(mdp.n_pairs, np.int64), np.zeros(2, np.int64))
    return state.Workspace(key, *schedules, tables, ranking, weights, episode, intervals, record)


def _fresh_tables(learner: Learner) -> state.Tables:
    arithmetic, n_pairs, period = learner.arithmetic, learner.mdp.n_pairs, learner.plan.copy_period
    q = learned = learner.q0.copy()
    if learner.settings.algorithm == "double-q":
        learned = np.tile(q, 2)
    elif learner.settings.algorithm == "td0":
        q = arithmetic.zeros(n_pairs)
    updates = arithmetic.counters(len(learned))
    shared = learned is q and not learner.settings.is_monte_carlo
    return state.Tables(
        q=q,
        learned=learned,
        source=learned.copy() if period else learned,
        updates=updates,
        visits=updates if shared else arithmetic.counters(n_pairs),
        changed=np.zeros(period if period < n_pairs else 0, np.int64),
    )
