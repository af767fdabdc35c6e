"""Value iteration and policy iteration in floats, as the books have them."""

import math

import numpy as np

from refq.compiled import entry
from refq.errors import ToleranceError
from refq.solvers.backups import backed_up, greedy_pairs, rounding_noise, values_of
from refq.solvers.linear_systems import PolicySystems
from refq.solvers.problems import FloatProblem, Floats, Pairs

MOST_SWEEPS = 1_000_000


def value_iteration(problem: FloatProblem, goal: float) -> Floats:
    """Repeat v ← max_a E[R + γ v(S′)] from 0, until v changes by at most `goal` or by rounding."""
    v = landmark = np.zeros(problem.floats.n_states + 1)
    for sweeps in range(1, MOST_SWEEPS + 1):
        improved = values_of(problem, backed_up(problem, v))
        change = np.abs(improved - v).max()
        if not change > max(goal, rounding_noise(problem, v)):
            return improved
        # Rounding can also trap v in a cycle, which then passes the landmark again.
        if (improved == landmark).all():
            return improved
        v = improved
        if sweeps.bit_count() == 1:
            landmark = v
    gamma = problem.floats.gamma
    raise ToleranceError(
        f"After {MOST_SWEEPS:,} sweeps of value iteration the values still change by {change:.2g} "
        'a sweep. Use method="auto", or ask for less.',
        float(change / (1 - gamma)) if gamma < 1 else math.inf,
    )


def policy_iteration(problem: FloatProblem, choice: Pairs) -> Floats:
    """From the pairs `choice`, evaluate and improve until a policy comes up a second time.

    In exact arithmetic that is the optimal one, at once. In floats, ties may cycle first.
    """
    systems, tried = PolicySystems(problem), set()
    v = np.zeros(problem.floats.n_states + 1)
    while choice.tobytes() not in tried:
        tried.add(choice.tobytes())
        q = evaluate_in_place(problem, systems, choice, v)
        rival = entry(greedy_pairs)(problem.floats, q)
        choice = np.where(q[rival] > q[choice] + rounding_noise(problem, v), rival, choice)
    return v


def evaluate_in_place(
    problem: FloatProblem, systems: PolicySystems, choice: Pairs, v: Floats
) -> Floats:
    """Solve v = r + γPv in place, refining while that helps, and return the policy's q."""
    last = math.inf
    while True:
        q = backed_up(problem, v)
        residual = np.where(choice >= 0, q[choice] - v[:-1], 0.0)
        size = np.abs(residual).max()
        if not rounding_noise(problem, v) < size < last / 2:
            return q
        v[:-1] += systems.solve(choice, residual)
        last = size
