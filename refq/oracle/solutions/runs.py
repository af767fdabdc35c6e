"""Running a solver on models, once each, under a time limit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from refq.model.mdp import MDP
from refq.oracle.guard import CRASHES, Overrun, describe_crash, time_limit
from refq.oracle.snapshots import ShapeError
from refq.oracle.solutions.answers import split
from refq.oracle.solutions.measures import Measure, Transposed, policy_loss, value_error

MOST_OVERRUNS = 3
# The first call may have to compile the solver.
FIRST_CALL_FACTOR = 3


@dataclass(frozen=True)
class Run:
    """What came of one model: measures of the values and the policy, or else a `problem`."""

    values: Measure | None = None
    policy: Measure | None = None
    problem: str | None = None
    text: str = ""
    seconds: float = 0.0

    @property
    def main(self) -> Measure | None:
        """The measure of the values, or of the policy if that is all that the solver gives."""
        return self.values or self.policy


@dataclass
class Runs:
    """Call it with a model. A model that was refused or skipped has no measure and no problem."""

    solver: Callable[[MDP], Any]
    tol: float
    timeout: float
    done: dict[MDP, Run] = field(default_factory=dict)

    def __call__(self, mdp: MDP) -> Run:
        if mdp not in self.done:
            overruns = [run for run in self.done.values() if run.problem == "no-answer"]
            gave_up = len(overruns) >= MOST_OVERRUNS
            self.done[mdp] = Run() if gave_up or self._first_hung() else self._run(mdp)
        return self.done[mdp]

    def _first_hung(self) -> bool:
        return next(iter(self.done.values()), Run()).problem == "no-answer"

    def _run(self, mdp: MDP) -> Run:
        limit = self.timeout * (1 if self.done else FIRST_CALL_FACTOR)
        started = time.process_time()
        try:
            with time_limit(limit):
                answer = self.solver(mdp)
        except Overrun:
            return Run(problem="no-answer", text=f"no answer in {limit:g} s")
        except CRASHES as error:
            # Many a correct solver is for 0 < γ < 1 only.
            refused = mdp.gamma in (0, 1)
            return Run(problem=None if refused else "exception", text=describe_crash(error))
        seconds = time.process_time() - started
        try:
            tables, policy = split(mdp, answer)
            errors = [value_error(mdp, table, self.tol) for table in tables]
            loss = None if policy is None else policy_loss(mdp, policy, self.tol)
        except ShapeError as error:
            name = "axes-transposed" if isinstance(error, Transposed) else "wrong-shape"
            return Run(problem=name, text=str(error))
        return Run(max(errors, key=lambda m: m.error, default=None), loss, seconds=seconds)
