"""Measuring a solver's values and policy against the certified solution."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefqError
from refq.model.mdp import MDP
from refq.oracle.snapshots import ShapeError, as_array, is_frame, is_number, keyed, snapshot
from refq.solvers.solving import evaluate, solve


class Transposed(ShapeError):
    """The table has the shape (A, S)."""


@dataclass(frozen=True)
class Measure:
    """How far something is off at its worst, how far it may be, and the place in words."""

    error: float
    allowed: float
    where: str

    @property
    def fails(self) -> bool:
        return not self.error <= self.allowed


def read_values(mdp: MDP, values: Any) -> NDArray[np.float64]:
    """V or Q as an array, without the sink that an export to arrays may append."""
    n_states, n_actions = mdp.n_states, mdp.n_actions
    values = keyed(values)
    if is_frame(values):
        return snapshot(values, range(max(n_states, len(values))), mdp.actions).values[:n_states]
    if isinstance(values, Mapping):
        if all(is_number(v) and not isinstance(state, tuple) for state, v in values.items()):
            return np.array([float(values.get(state, 0)) for state in mdp.states])
        return snapshot(values, mdp.states, mdp.actions).values
    array = as_array(values)[0]
    for rows in (n_states, n_states + 1):
        if array.shape in ((rows,), (rows, 1)):
            return array.ravel()[:n_states]
        if array.shape == (rows, n_actions):
            return array[:n_states]
    problem = f"Expected the shape ({n_states},) or {(n_states, n_actions)}, not {array.shape}."
    raise Transposed(problem) if array.shape == (n_actions, n_states) else ShapeError(problem)


def value_error(mdp: MDP, values: Any, tol: float) -> Measure:
    """The distance to V* or Q*. What floats cannot resolve is allowed on top of `tol`."""
    given, best = read_values(mdp, values), solve(mdp)
    right, counts = (best.v, ~mdp.terminal) if given.ndim == 1 else (best.q, mdp.legal)
    right = right.astype(float)
    errors = np.where(
        counts, np.nan_to_num(np.abs(given - right), nan=math.inf, posinf=math.inf), 0
    )
    worst = np.unravel_index(errors.argmax(), errors.shape)
    name = f"{'V' if given.ndim == 1 else 'Q'}({', '.join(map(str, worst))})"
    rounding = 16 * 2.0**-53 * np.abs(right[counts]).max() * _horizon(mdp)
    where = (
        f"{name} = {given[worst]:.12g}, but it is {right[worst]:.12g}: off by {errors[worst]:.3g}"
    )
    return Measure(float(errors[worst]), float(tol + best.error_bound + rounding), where)


def policy_loss(mdp: MDP, policy: Any, tol: float) -> Measure:
    """max V* − V of the policy. One that is greedy for values within `tol` may lose as allowed."""
    best = solve(mdp)
    try:
        earned = evaluate(mdp, _read_policy(mdp, policy))
    except RefqError as error:
        raise ShapeError(f"The policy cannot be read: {error}") from error
    losses = (best.v - earned.v).astype(float)
    state = int(losses.argmax())
    allowed = 2 * (tol + best.error_bound) * _horizon(mdp) + best.error_bound + earned.error_bound
    where = (
        f"from state {state} the policy earns {float(earned.v[state]):.12g}, "
        f"where {float(best.v[state]):.12g} can be had"
    )
    return Measure(float(losses[state]), allowed, where)


def _read_policy(mdp: MDP, policy: Any) -> Any:
    if isinstance(policy := keyed(policy), Mapping):
        return {state: policy[state] for state in mdp.states if state in policy}
    array = as_array(policy)[0]
    if array.ndim == 0 or len(array) not in (mdp.n_states, mdp.n_states + 1):
        raise ShapeError(f"expected {mdp.n_states} rows, but got the shape {array.shape}.")
    array = array[: mdp.n_states]
    if array.ndim == 1:
        array = np.equal(array[:, None], np.arange(mdp.n_actions)).astype(float)
    if array.shape == mdp.legal.shape:
        # In an export to arrays, an illegal action stands for the state's first legal one.
        moved = np.where(mdp.legal, 0, array).sum(axis=1)
        array = np.where(mdp.legal, array, 0)
        array[np.arange(mdp.n_states), mdp.legal.argmax(axis=1)] += moved
        # Probabilities may have been computed in float32.
        totals = array.sum(axis=1, keepdims=True)
        array /= np.where(np.abs(totals - 1) < 1e-5, totals, 1)
    return array


def _horizon(mdp: MDP) -> float:
    """The models here that have γ = 1 have no cycles."""
    return 1 / (1 - mdp.gamma) if mdp.is_discounted else mdp.n_states
