"""Models as labelled rows, and as Mitchell's functions δ and r."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import ModelError, shown
from refq.model import labels
from refq.model.assembly import assemble
from refq.model.conversions import Actions, PairFunction
from refq.model.mdp import MDP
from refq.model.pairs import pair_error
from refq.model.rows import complete_rows


def from_transitions(
    rows: Any,
    gamma: Any,
    *,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    **options: Any,
) -> MDP:
    """See `MDP.from_transitions`."""
    complete = complete_rows(rows)
    if not complete:
        raise ModelError("The model has no transitions.")
    state, action, next_state, probability, reward, terminated = (
        [row[field] for row in complete] for field in range(6)
    )
    state_labels = _labels(states, chain(state, next_state), "state")
    action_labels = _labels(actions, action, "action")
    if states is None:
        _refuse_retyped(state_labels, set(state))
    state_positions = labels.positions(state_labels)
    return assemble(
        state_labels,
        action_labels,
        _indices(state, state_positions, "state", complete),
        _indices(action, labels.positions(action_labels), "action", complete),
        _indices(next_state, state_positions, "next state", complete),
        np.fromiter(probability, dtype=object),
        np.fromiter(reward, dtype=object),
        np.fromiter(map(_end_flag, state, action, terminated), dtype=bool),
        gamma,
        **options,
    )


def to_transitions(mdp: MDP) -> list[tuple[Any, ...]]:
    """See `MDP.to_transitions`."""
    return [
        (state, action, outcome.next_state, outcome.probability, outcome.reward, outcome.terminated)
        for state in mdp.states
        for action in mdp.legal_actions(state)
        for outcome in mdp.outcomes(state, action)
    ]


def from_functions(
    states: Iterable[Hashable],
    actions: Actions,
    delta: PairFunction,
    reward: PairFunction,
    gamma: Any,
    **options: Any,
) -> MDP:
    """See `MDP.from_functions`."""
    states = labels.listed(states, "state")
    if not callable(delta) or not callable(reward):
        raise ModelError("delta and reward must be functions, as in lambda s, a: table[s, a].")
    if callable(actions) or isinstance(actions, Mapping):
        offered = actions if callable(actions) else actions.get
        for state in () if callable(actions) else actions.keys() ^ set(states):
            raise ModelError(f"A dict of actions must list each state's, and differs at {state!r}.")
        pairs = [(s, a) for s in states for a in labels.listed(offered(s), "action")]
    else:
        options["actions"] = labels.listed(actions, "action")
        pairs = [(state, action) for state in states for action in options["actions"]]
    rows = [(s, a, delta(s, a), 1, reward(s, a)) for s, a in pairs]
    return from_transitions(rows, gamma, states=states, **options)


def to_functions(mdp: MDP) -> tuple[Sequence[Hashable], Actions, PairFunction, PairFunction]:
    """See `MDP.to_functions`."""
    if not mdp.is_deterministic:
        raise ModelError("Only a deterministic model has functions δ and r.")
    end: Hashable = mdp.n_states if isinstance(mdp.states, range) else ("end",)
    while end in mdp.states:
        end = (end,)

    def actions(state: Hashable) -> tuple[Hashable, ...]:
        return () if state == end else mdp.legal_actions(state)

    def delta(state: Hashable, action: Hashable) -> Hashable:
        outcome = mdp.outcomes(state, action)[0]
        return end if outcome.terminated else outcome.next_state

    def reward(state: Hashable, action: Hashable) -> Any:
        return mdp.outcomes(state, action)[0].reward

    return (*mdp.states, end) if mdp.terminated.any() else mdp.states, actions, delta, reward


def _end_flag(state: Hashable, action: Hashable, flag: Any) -> bool:
    if isinstance(flag, int | float | np.number | np.bool_) and flag in (False, True):
        return bool(flag)
    raise pair_error(state, action, f"terminated must be True or False, not {shown(flag)}.")


def _labels(given: Any, met: Iterable[Hashable], kind: str) -> Sequence[Hashable]:
    """Those given, in their order except that 0..n−1 are their own index; or else those met."""
    listed = labels.ordered(met) if given is None else labels.listed(given, kind)
    if given is not None and labels.ordered(listed) == range(len(listed)):
        return range(len(listed))
    return labels.validated(listed, len(listed), kind)


def _refuse_retyped(states: Sequence[Hashable], live: set[Hashable]) -> None:
    """A successor "1" beside the state 1 would silently be a terminal state of its own."""
    if texts := {state for state in states if isinstance(state, str)}:
        for state in states:
            retyped = not isinstance(state, str) and str(state) in texts
            if retyped and not {state, str(state)} <= live:
                raise ModelError(
                    f"The states {state!r} and {str(state)!r} differ only in type. Write them "
                    "alike or, if they are different, list both under states."
                )


def _indices(
    column: Sequence[Hashable],
    positions: dict[Hashable, int],
    kind: str,
    rows: Sequence[Sequence[Any]],
) -> NDArray[np.int64]:
    indices: list[int] = []
    try:
        indices.extend(map(positions.__getitem__, column))
    except (KeyError, TypeError):
        state, action = rows[len(indices)][:2]
        cause = f"the {kind} {column[len(indices)]!r} is not among those listed."
        raise pair_error(state, action, cause) from None
    return np.array(indices, dtype=np.int64)
