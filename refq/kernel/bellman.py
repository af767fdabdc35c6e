"""The Bellman optimality operator: (Tq)(s,a) = E[R + γ max q(S′, ·) | s, a]."""

from typing import Generic, NamedTuple

from refq.kernel.learning import best, discounted
from refq.kernel.primitives import Array, Number, filled


class Model(NamedTuple, Generic[Number]):
    """A finite MDP in flat arrays.

    State s has the pairs `first_pair[s]..first_pair[s + 1]`, and is terminal if there are none.
    Pair p has the outcomes `first_outcome[p]..first_outcome[p + 1]`, at least one.
    """

    n_states: int
    gamma: Number
    first_pair: Array[int]
    first_outcome: Array[int]
    probability: Array[Number]
    reward: Array[Number]
    next_state: Array[int]
    terminated: Array[bool]


class Digest(NamedTuple, Generic[Number]):
    """What every backup needs of a model, worked out once.

    An outcome that terminates has the successor `n_states`, an extra state that is worth 0.
    """

    mean_reward: Array[Number]
    successor: Array[int]
    largest_reward: Number
    longest_row: int


def digest_of(model: Model[Number]) -> Digest[Number]:
    """Average each pair's rewards, and send the outcomes that terminate to the extra state."""
    zero = model.gamma - model.gamma
    n_pairs = model.first_pair[model.n_states]
    mean_reward = filled(n_pairs, zero)
    successor = filled(model.first_outcome[n_pairs], model.next_state[0])
    largest_reward = zero
    longest_row = 0
    for pair in range(n_pairs):
        total = zero
        length = 0
        for outcome in range(model.first_outcome[pair], model.first_outcome[pair + 1]):
            total = total + model.probability[outcome] * model.reward[outcome]
            length = length + 1
            size: Number = abs(model.reward[outcome])  # type: ignore[assignment]
            if size > largest_reward:
                largest_reward = size
            if model.terminated[outcome]:
                successor[outcome] = model.n_states
            else:
                successor[outcome] = model.next_state[outcome]
        mean_reward[pair] = total
        if length > longest_row:
            longest_row = length
    return Digest(mean_reward, successor, largest_reward, longest_row)


def dot(
    weight: Array[Number], index: Array[int], value: Array[Number], start: int, stop: int
) -> Number:
    """Σ weight[i] · value[index[i]] over a range that is not empty, added in any order.

    This alone is compiled with reassociation, so that it can vectorize.
    """
    total = weight[start] * value[index[start]]
    for i in range(start + 1, stop):
        total = total + weight[i] * value[index[i]]
    return total


def state_values(model: Model[Number], q: Array[Number]) -> Array[Number]:
    """v(s) = max q(s, ·), and 0 at terminal states and at the extra state."""
    v = filled(model.n_states + 1, model.gamma - model.gamma)
    for state in range(model.n_states):
        if model.first_pair[state + 1] > model.first_pair[state]:
            v[state] = best(q, model.first_pair[state], model.first_pair[state + 1])
    return v


def backup(model: Model[Number], digest: Digest[Number], v: Array[Number], pair: int) -> Number:
    """E[R + γ v(S′)] for one pair."""
    start = model.first_outcome[pair]
    stop = model.first_outcome[pair + 1]
    future = dot(model.probability, digest.successor, v, start, stop)
    return discounted(digest.mean_reward[pair], model.gamma, future)


def sweep(
    q: Array[Number],
    model: Model[Number],
    digest: Digest[Number],
    v: Array[Number],
    start: int,
    stop: int,
) -> None:
    """Back up a range of pairs from `v` into `q`. Threads may each take a range."""
    for pair in range(start, stop):
        q[pair] = backup(model, digest, v, pair)


def bellman(model: Model[Number], digest: Digest[Number], q: Array[Number]) -> Array[Number]:
    """The table Tq."""
    n_pairs = model.first_pair[model.n_states]
    image = filled(n_pairs, model.gamma - model.gamma)
    sweep(image, model, digest, state_values(model, q), 0, n_pairs)
    return image


def sweep_is_fixed_point(model: Model[Number], v: Array[Number], q: Array[Number]) -> bool:
    """Whether `q`, which is the sweep of `v`, gives `v` back. Then Tq = q, with no second sweep."""
    values = state_values(model, q)
    equal = True
    for state in range(model.n_states + 1):
        if not values[state] == v[state]:
            equal = False
    return equal
