"""The bound at γ = 1: its two checks, and models in which a policy can wander almost for ever."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import MDP, strategies
from refq.errors import ModelError
from refq.model.components import end_components, pairs_leaving, pairs_paying
from refq.solvers import squeezing
from refq.solvers.brackets import is_ceiling, is_floor
from refq.solvers.routes import Routes
from tests import brute_force as brute

rewards = st.sampled_from([0, 0, 0, 0, -1, 1, "1/3", "-1e-9", "-1e-20", "1e-20"])
undiscounted = strategies.mdps(gamma=1, rewards=rewards)
without_fractions = mock.patch("refq.solvers.exact.policy_values", side_effect=AssertionError)


def lake(side, frozen, seed):
    return refq.load("FrozenLake-v1", 1, desc=generate_random_map(side, frozen, seed=seed))


def assert_within_bound(nearly, exactly):
    assert brute.distance(nearly.flat_q, exactly.flat_q) <= nearly.error_bound
    assert brute.distance(nearly.v, exactly.v) <= nearly.error_bound
    earned = refq.evaluate(nearly.mdp, nearly.policy, exact=True)
    assert max(exactly.v - earned.v) <= 2 * nearly.error_bound


@pytest.mark.parametrize("tol", [None, 1e-6])
def test_a_lake_with_few_holes_agrees_with_fractions(tol):
    mdp = lake(20, 0.92, 1)
    with without_fractions:
        nearly = refq.solve(mdp, tol=tol)
    assert nearly.error_bound <= (tol or 1e-9)
    assert_within_bound(nearly, refq.solve(mdp, exact=True))


@pytest.mark.parametrize(("side", "frozen", "seed"), [(40, 0.9, 2), (60, 0.88, 3), (100, 0.9, 1)])
def test_a_large_lake_with_few_holes_needs_no_fractions(side, frozen, seed):
    with without_fractions:
        assert refq.solve(lake(side, frozen, seed)).error_bound < 1e-8


@pytest.mark.parametrize("height", [5, 20, 30, 60])
@pytest.mark.parametrize("tol", [None, 1e-6])
def test_a_value_that_takes_ages_to_earn_is_not_lost(height, tol):
    """A valley with a hole on one rim, and the goal on the other, which is one step lower."""
    rows = [(0, "quit", 0, 1, "1/2", True), (0, "wait", 1, "1/2", 0), (0, "wait", -1, "1/2", 0)]
    for side, steps in (1, height), (-1, height + 1):
        for step in range(1, steps + 1):
            rim = step == steps
            rows.append((side * step, "wait", side * (step - 1), "3/4", 0))
            rows.append(
                (side * step, "wait", side * (step + 1 - rim), "1/4", rim * (side > 0), rim)
            )
    solution = refq.solve(MDP.from_transitions(rows, 1), tol=tol)
    to_goal, to_hole = (Fraction(2, 3 ** (steps + 1) - 1) for steps in (height, height + 1))
    error = abs(Fraction(solution.value(0)) - to_goal / (to_goal + to_hole))
    assert error <= solution.error_bound <= (tol or 1e-3)
    assert solution.action(0) == "wait"


@given(undiscounted, st.sampled_from([1e2, 1e12, 1e13, 1e14, 1e16]))
def test_the_bound_holds_whatever_is_merged(mdp, flatness):
    v = brute.optimal_values(mdp)
    with mock.patch.multiple(squeezing, _FLATNESSES=(flatness, 10 * flatness), _WIDEST=1e9):
        if v is None:
            with pytest.raises(ModelError, match="has no value"):
                refq.solve(mdp)
            return
        solution = refq.solve(mdp)
    assert brute.distance(solution.flat_q, brute.backed_up(mdp, v)) <= solution.error_bound


@given(undiscounted, st.data())
def test_the_checks_pass_only_what_holds_in_fractions(mdp, data):
    if (truth := brute.optimal_values(mdp)) is None:
        return
    nudges = st.sampled_from([0, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-3])
    live, choice = ~mdp.terminal, mdp.first_pair[:-1].astype(np.int64)
    for sign in 1, -1:
        v = [float(truth[s]) + sign * data.draw(nudges) if s in truth else 0.0 for s in mdp.states]
        q = brute.backed_up(mdp, dict(zip(mdp.states, map(Fraction, v), strict=True)))
        v = np.append(v, 0.0)
        if is_ceiling(mdp, v):
            assert all(q[pair] < Fraction(v[state]) for pair, state in enumerate(mdp.pair_state))
        if is_floor(mdp, v, choice):
            assert all(q[choice[state]] > Fraction(v[state]) for state in live.nonzero()[0])


@pytest.mark.parametrize(
    ("v", "ceiling", "floor"),
    [
        ([1.001, 0, 0], True, False),
        ([0.999, 0, 0], False, True),
        ([1 + 2**-52, 0, 0], False, False),
        ([1 - 2**-52, 0, 0], False, False),
        ([0.5, -1, 0], False, False),
        ([1.5, 1, 0], False, False),
        ([2, 0, 1], False, False),
        ([np.inf, 0, 0], False, False),
        ([np.nan, 0, 0], False, False),
    ],
)
def test_the_checks_need_a_margin_and_zeros_at_the_ends(v, ceiling, floor):
    mdp, v = MDP.from_transitions([(0, 0, 1, 1, 1)], 1), np.array(v, dtype=float)
    assert is_ceiling(mdp, v) == ceiling
    assert is_floor(mdp, v, np.array([0, -1])) == floor


@given(undiscounted)
def test_end_components_are_the_pairs_that_some_policy_repeats_for_ever(mdp):
    repeated = np.zeros(mdp.n_pairs, dtype=bool)
    for policy in brute.all_policies(mdp):
        for states in brute.recurrent_classes(brute.chain_of(mdp, policy)):
            repeated[[mdp.pair_index(state, *policy[state]) for state in states]] = True
    graph = Routes(mdp).graph
    inside, home = end_components(graph, pairs_paying(mdp.floats, -np.inf, np.inf))
    assert (inside == repeated).all()
    assert (pairs_leaving(graph, home) == ~repeated).all()
