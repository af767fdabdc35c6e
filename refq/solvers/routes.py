"""How the states of a problem, and the policies on it, reach an end. For γ = 1."""

from typing import Any

import numpy as np

from refq.model.reachability import Mask, graph_of, search_backward
from refq.solvers.orderings import Ordering
from refq.solvers.problems import Pairs, Problem


class Routes:
    """A problem with its graph.

    `ends` are the terminal states and the extra one. `way_out` is each state's first pair on a
    shortest way to an end, or −1. If every live state has one, that policy is sure to end.
    """

    def __init__(self, problem: Problem) -> None:
        model: Any = problem.floats
        self.problem = problem
        self.graph = graph_of(model, problem.digest.successor)
        self.live = np.zeros(model.n_states + 1, dtype=bool)
        np.less(model.first_pair[:-1], model.first_pair[1:], out=self.live[:-1])
        self.ends = (~self.live).nonzero()[0]
        everything = np.ones(len(self.graph.pair_state), dtype=bool)
        order, self.way_out, depth = search_backward(self.graph, everything, self.ends)
        self.ordering = Ordering(order[len(self.ends) :], depth, len(order) - len(self.ends))
        self.all_can_end = len(order) == len(self.live)

    def taken(self, choice: Pairs) -> Mask:
        """The pairs of a policy."""
        taken = np.zeros(len(self.graph.pair_state), dtype=bool)
        taken[choice[choice >= 0]] = True
        return taken

    def is_sure_to_end(self, choice: Pairs) -> bool:
        return len(search_backward(self.graph, self.taken(choice), self.ends)[0]) == len(self.live)

    def made_to_end(self, choice: Pairs) -> Pairs:
        """A policy, with the way out wherever it would never end."""
        _, via, _ = search_backward(self.graph, self.taken(choice), self.ends)
        return np.where(via < 0, self.way_out, choice)
