"""Solving for γ = 1. The Coq theorems do not cover this; it is tested against brute force.

Once the loops that pay nothing are collapsed, a model has an answer if every state can end and
every remaining loop loses. Then the Bellman equation has one solution, and a greedy policy earns
it (Bertsekas and Tsitsiklis 1991, stochastic shortest paths).
"""

import math
from collections.abc import Callable

import numpy as np

from refq.errors import LimitError, ModelError
from refq.model.components import cycle_within, end_components, pairs_paying
from refq.model.reachability import Mask
from refq.solvers.backups import allowance, backed_up, lifted, values_of
from refq.solvers.brackets import Bracket
from refq.solvers.collapsing import collapse
from refq.solvers.problems import Answer, Problem
from refq.solvers.routes import Routes
from refq.solvers.squeezing import Squeeze
from refq.solvers.textbook import policy_iteration, value_iteration

_LONGEST_CYCLE_SHOWN = 8
_TRAPS = "can never be left and does not pay 0 throughout, so its total has no limit"
_GAINS = "gains reward on average, so the value is infinite"
_BREAKS_EVEN = "breaks even on average without paying 0 throughout, so its total has no limit"
_MAY_NOT_LOSE = (
    "does not lose reward as far as floats can tell, and the model is too large to settle that in "
    "fractions"
)


class Undiscounted:
    """A `Solver` by one method. It refuses a model that has no answer, naming a cycle.

    `name_pair` gives a pair of the problem as (state, action) in words.
    """

    def __init__(
        self, problem: Problem, method: str, name_pair: Callable[[int], tuple[str, str]]
    ) -> None:
        self._original, self._method, self._name_pair = problem, method, name_pair
        routes = Routes(problem)
        self._collapsed = collapse(routes)
        self._routes = routes = Routes(self._collapsed.problem) if self._collapsed else routes
        self._problem = routes.problem
        if not routes.all_can_end:
            self._refuse_loop_among(routes.way_out[routes.graph.pair_state] < 0, _TRAPS)
        self._squeeze = Squeeze(routes)
        self._brackets: dict[float, Bracket | None] = {}

    def in_floats(self, tol: float) -> Answer:
        """An infinite bound also means that floats cannot tell whether there is an answer."""
        if not (bracket := self._bracket(tol)):
            return self._expanded(Answer(None, self._squeeze.v, self._squeeze.choice, math.inf))
        v = bracket.estimate
        if self._method == "value-iteration":
            v = value_iteration(self._problem, 0.0)
        elif self._method == "policy-iteration":
            v = policy_iteration(self._problem, bracket.choice)
        answer = self._expanded(Answer(None, v, bracket.choice, bracket.error_of(v)))
        return answer._replace(v=values_of(self._original, answer.q))

    def exactly(self, size_limit: int) -> Answer:
        from refq.solvers.exact import check_size, exact_policy_iteration, exact_value_iteration

        problem, routes = self._problem, self._routes
        has_answer = self._bracket(0.0) is not None
        try:
            check_size(problem)
            answer = exact_policy_iteration(
                problem,
                routes.made_to_end(self._squeeze.choice),
                size_limit,
                routes.ordering.states.tolist,
                # An improvement on a policy that ends can only circle where that gains.
                lambda choice: self._refuse_loop_among(routes.taken(choice), _GAINS),
            )
        except LimitError:
            if not has_answer:
                self._refuse_suspect_loop()
            raise
        if not has_answer:
            best = np.array(answer.v)[routes.graph.pair_state]
            self._refuse_loop_among(np.array(answer.q) == best, _BREAKS_EVEN)
        if self._method == "value-iteration":
            answer = exact_value_iteration(problem, size_limit, routes.is_sure_to_end)
        return self._expanded(answer) if self._collapsed else answer

    def _bracket(self, tol: float) -> Bracket | None:
        if tol not in self._brackets:
            self._brackets[tol] = self._squeeze.bracket(tol)
        if not self._brackets[tol]:
            self._refuse_loop_among(pairs_paying(self._problem.floats, 0.0, math.inf), _GAINS)
        return self._brackets[tol]

    def _expanded(self, answer: Answer) -> Answer:
        """The original problem's answer, from the collapsed one's `v` and `choice`."""
        if self._collapsed:
            v = np.asarray(answer.v)[self._collapsed.home]
            answer = answer._replace(v=v, choice=self._collapsed.expand(answer.choice))
        return lifted(self._original, answer)

    def _refuse_suspect_loop(self) -> None:
        self._squeeze.settle(0.0, 0.0)
        v = self._squeeze.v
        shortfall = v[self._routes.graph.pair_state] - backed_up(self._problem, v)
        self._refuse_loop_among(shortfall <= 8 * allowance(self._problem, v), _MAY_NOT_LOSE)

    def _refuse_loop_among(self, pairs: Mask, fault: str) -> None:
        inside = end_components(self._routes.graph, pairs).inside
        if not inside.any():
            return
        cycle = cycle_within(self._problem.floats, inside)
        shown = cycle[:_LONGEST_CYCLE_SHOWN]
        if self._collapsed:
            shown = self._collapsed.origin[shown].tolist()
        names = [self._name_pair(pair) for pair in shown]
        path = "".join(f"{state}{action} → " for state, action in names)
        if len(cycle) > len(shown):
            path += f"… ({len(cycle) - len(shown):,} more) → "
        raise ModelError(
            f"At gamma = 1, state {names[0][0]} has no value: it is in a loop that {fault}. "
            f"One cycle of it is {path}{names[0][0]}. Use a gamma below 1, or change the loop."
        )
