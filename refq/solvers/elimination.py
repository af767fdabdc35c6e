"""A policy's exact values, by Gaussian elimination in fractions.

States are eliminated one at a time, cheapest first, which settles trees, chains and cycles in
linear time. FLINT solves what is left once that would fill in.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from refq.errors import LimitError
from refq.kernel.bellman import backup
from refq.solvers.problems import Problem

MOST_COUPLED_STATES = 2000
LONGEST_VALUE_BITS = 1_000_000

Rows = dict[int, dict[int, fmpq]]


def policy_values(problem: Problem, choice: Sequence[int], size_limit: int) -> list[fmpq]:
    """Solve v = r + γPv for the pairs `choice`. At γ = 1 the policy must be sure to end."""
    successors = _successors(problem, choice)
    upstream = _take_upstream(successors)
    # This comes before the model is read in fractions, which is slow.
    _check_coupling(successors, len(choice))
    model, digest = problem.exact, problem.exact_digest
    bit_limit = bits_allowed(problem, size_limit)
    v = [fmpq()] * (model.n_states + 1)
    rows: Rows = {state: {} for state in successors}
    for state, row in rows.items():
        pair = choice[state]
        v[state] = digest.mean_reward[pair]
        for outcome, successor in enumerate(successors[state], model.first_outcome[pair]):
            if successor in rows:
                row[successor] = row.get(successor, 0) + model.gamma * model.probability[outcome]

    # Throughout, the true v[state] is the listed one plus the row's weights on other states.
    eliminated = _eliminate(rows, v, bit_limit)
    _solve_together(rows, v, bit_limit)
    for state, row in reversed(eliminated):
        for successor, weight in row.items():
            v[state] += weight * v[successor]
        check_length(v[state].height_bits(), bit_limit)
    for state in reversed(upstream):
        v[state] = backup(model, digest, v, choice[state])
        check_length(v[state].height_bits(), bit_limit)
    return v


def bits_allowed(problem: Problem, size_limit: int) -> int:
    """How long one value may be, as checking the answer handles one for each outcome."""
    return min(size_limit // problem.exact.first_outcome[-1], LONGEST_VALUE_BITS)


def check_length(bits: int, bit_limit: int) -> None:
    """Refuse fractions past the limit."""
    if bits > bit_limit:
        raise LimitError(
            f"The exact answer is too large: its fractions pass {bit_limit * 3 // 10:,} digits, "
            "the limit for a model of this size."
        )


def _successors(problem: Problem, choice: Sequence[int]) -> dict[int, list[int]]:
    """For each live state, the successor of each outcome of its pair. At γ = 0 none counts."""
    first = np.asarray(problem.floats.first_outcome).tolist()
    successor = np.asarray(problem.digest.successor).tolist() if problem.floats.gamma else []
    pairs = enumerate(choice)
    return {state: successor[first[pair] : first[pair + 1]] for state, pair in pairs if pair >= 0}


def _take_upstream(successors: dict[int, list[int]]) -> list[int]:
    """Take out the states that no cycle leads to, each listed before its successors."""
    sources = Counter(chain.from_iterable(successors.values()))
    upstream = [state for state in successors if state not in sources]
    for state in upstream:
        for successor in successors.pop(state):
            sources[successor] -= 1
            if sources[successor] == 0 and successor in successors:
                upstream.append(successor)
    return upstream


def _check_coupling(successors: dict[int, list[int]], n_states: int) -> None:
    """Refuse before the fractions grow, by a trial elimination in which every weight is 0."""
    if len(successors) > MOST_COUPLED_STATES:
        zero = fmpq()
        left = {s: {to: zero for to in row if to in successors} for s, row in successors.items()}
        _eliminate(left, [zero] * n_states, 1)
        if len(left) > MOST_COUPLED_STATES:
            raise LimitError(
                f"The exact answer is too large: {len(left):,} states depend on each other, and "
                f"the limit is {MOST_COUPLED_STATES:,}."
            )


def _eliminate(rows: Rows, v: list[fmpq], bit_limit: int) -> list[tuple[int, dict[int, fmpq]]]:
    """Substitute cheap states into those that lead to them, and take them out of `rows`."""
    sources: dict[int, set[int]] = {state: set() for state in rows}
    for state, row in rows.items():
        for successor in row:
            if successor != state:
                sources[successor].add(state)

    def costs(states: Iterable[int]) -> list[tuple[int, int]]:
        return [(len(sources[state]) * len(rows[state]), state) for state in states]

    eliminated, queue = [], sorted(costs(rows))
    while queue:
        cost, state = heapq.heappop(queue)
        if state not in rows or cost != len(sources[state]) * len(rows[state]):
            continue
        # Past this, an elimination in Python costs more than one more row costs FLINT.
        if 30 * (cost - 4) > len(rows) or cost > 400:
            break
        row = rows.pop(state)
        if (stay := row.pop(state, None)) is not None:
            v[state] /= 1 - stay
            row = {successor: weight / (1 - stay) for successor, weight in row.items()}
        for successor in row:
            sources[successor].remove(state)
        for source in sources[state]:
            upstream = rows[source]
            share = upstream.pop(state)
            check_length(share.height_bits(), bit_limit)
            v[source] += share * v[state]
            check_length(v[source].height_bits(), bit_limit)
            for successor, weight in row.items():
                upstream[successor] = upstream.get(successor, 0) + share * weight
                if successor != source:
                    sources[successor].add(source)
        eliminated.append((state, row))
        for changed in costs([*row, *sources[state]]):
            heapq.heappush(queue, changed)
    return eliminated


def _solve_together(rows: Rows, v: list[fmpq], bit_limit: int) -> None:
    if not rows:
        return
    # By Hadamard's bound the determinant is about as long as the rows' denominators together.
    denominators = (math.lcm(*(int(weight.q) for weight in row.values())) for row in rows.values())
    check_length(sum(denominator.bit_length() for denominator in denominators), bit_limit)
    position = {state: i for i, state in enumerate(rows)}
    matrix: Any = fmpq_mat(len(rows), len(rows))
    for state, i in position.items():
        matrix[i, i] = 1
        for successor, weight in rows[state].items():
            matrix[i, position[successor]] -= weight
    solution = matrix.solve(fmpq_mat(len(rows), 1, [v[state] for state in rows]))
    for state, value in zip(rows, solution.entries(), strict=True):
        v[state] = value
