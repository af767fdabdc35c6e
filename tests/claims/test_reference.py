from fractions import Fraction

from hypothesis import given

import refq
from refq.claims.reference import policy_q, true_q


def test_a_policy_earns_a_geometric_series():
    mdp = refq.MDP.from_transitions([(0, "stay", 0, 1, 1), (0, "quit", 0, 1, 3, True)], "3/4")
    assert list(policy_q(mdp, {0: {"stay": 1}})) == [4, 3]
    # v = ½ (1 + ¾ v) + ½ 3 gives v = 16/5.
    halves = dict.fromkeys(mdp.actions, Fraction(1, 2))
    assert list(policy_q(mdp, {0: halves})) == [Fraction(17, 5), 3]


@given(refq.strategies.mdps())
def test_the_reference_agrees_with_the_certified_solver(mdp):
    assert list(true_q(mdp)) == list(refq.solve(mdp, exact=True).flat_q)
