"""Proved bounds on a study's errors, each offered only where its hypotheses hold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.learners.formulas import Formula
from refq.learners.settings import is_default_alpha
from refq.research.finite_time import finite_time_bound
from refq.research.grid import Setting
from refq.research.statistics import Floats

RISK = 0.05


class Bound(NamedTuple):
    """`values[run, checkpoint]` bounds the error, by a Coq theorem about real numbers.

    It is NaN at a checkpoint of which the theorem says nothing.
    """

    name: str
    theorem: str
    values: Floats


def meets_mitchell(setting: Setting) -> bool:
    """Whether each step is a full backup from the current table: α = 1 on a deterministic model."""
    alpha = setting.learning.step_size(discounted=True)
    return (
        _is_plain_q_learning(setting)
        and setting.learning.sampling_name != "synchronous"
        and isinstance(alpha, Formula)
        and alpha.is_constant
        and alpha.at({"gamma": setting.mdp.exact_gamma}) == 1
        and setting.mdp.is_deterministic
    )


def mitchell(setting: Setting, first_error: float, intervals: Floats) -> Bound:
    """After k intervals that each visit every pair, at most γ^k of the first error is left."""
    return Bound("Mitchell's bound", "mitchell_rate", first_error * setting.mdp.gamma**intervals)


def meets_finite_time(setting: Setting) -> bool:
    """Whether it makes synchronous sweeps with the default step size."""
    return (
        _is_plain_q_learning(setting)
        and setting.learning.sampling_name == "synchronous"
        and is_default_alpha(setting.learning.step_size(discounted=True))
    )


def finite_time(setting: Setting, steps: NDArray[np.int64], runs: int) -> Bound:
    """The bound at each checkpoint that ends a sweep. Each has the `RISK` by itself."""
    sweeps, rest = np.divmod(steps, setting.mdp.n_pairs)
    values = finite_time_bound(setting.mdp, sweeps.clip(min=1), RISK, setting.learning.q0)
    each_run = np.broadcast_to(np.where(rest == 0, values, np.nan), (runs, len(steps)))
    return Bound(f"finite-time bound ({1 - RISK:.0%})", "q_learning_finite_time", each_run)


def _is_plain_q_learning(setting: Setting) -> bool:
    learning = setting.learning
    is_plain = learning.algorithm == "q-learning" and learning.target_period is None
    return is_plain and setting.mdp.gamma < 1
