"""How far a learned table is from the certified one that it should approach."""

from dataclasses import dataclass

import numpy as np

from refq.errors import shown
from refq.learners.guarantees import pairs_to_learn
from refq.learners.results import Learned
from refq.solvers.solving import evaluate, solve


@dataclass(frozen=True)
class Comparison:
    """Distances to `reference`, whose own error is at most `error_bound` and size at most `scale`.

    `worst` names the entry with the largest error. `optimal_states` counts the states whose greedy
    action may have the highest Q*, and is None where a fixed policy was evaluated.
    """

    reference: str
    error: float
    mean_error: float
    worst: str
    error_bound: float
    scale: float
    optimal_states: int | None


def compare(learned: Learned) -> Comparison:
    """Compare with Q*, or with the values of the policy that the run evaluated."""
    mdp, settings = learned.mdp, learned.settings
    answer = evaluate(mdp, settings.behavior) if settings.evaluates_policy else solve(mdp)
    by_state = settings.evaluates_policy and settings.algorithm == "td0"
    if by_state:
        reference, ours, truth = "V of the policy", learned.v, answer.v
        compared = np.flatnonzero(~mdp.terminal)
    else:
        reference = "Q of the policy" if settings.evaluates_policy else "Q*"
        ours, truth = learned.flat_q, answer.flat_q
        compared = np.flatnonzero(pairs_to_learn(mdp, settings))
    errors = np.abs(ours.astype(float) - truth)[compared]
    worst = int(compared[errors.argmax()])
    place = f"State {shown(mdp.states[worst])}" if by_state else mdp.describe_pair(worst)
    optimal_states = None
    if not settings.evaluates_policy:
        live = np.flatnonzero(~mdp.terminal)
        shortfall = answer.v[live] - answer.q[live, learned.policy[live]]
        optimal_states = int(np.count_nonzero(shortfall <= 2 * answer.error_bound))
    return Comparison(
        reference=reference,
        error=float(errors.max()),
        mean_error=float(errors.mean()),
        worst=place[0].lower() + place[1:],
        error_bound=answer.error_bound,
        scale=float(np.abs(truth[compared]).max()),
        optimal_states=optimal_states,
    )
