"""Telling the values and the policy apart, in whatever a solver returns."""

import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import listed
from refq.model.mdp import MDP
from refq.oracle.snapshots import ShapeError, is_number, keyed
from refq.oracle.solutions.measures import read_values, value_error

_NAME = "(?i)((optimal|opt|best|greedy|final)_?)?({})(_?(star|opt|table|function|fn|func))?"
VALUE_NAME = re.compile(_NAME.format("v|q|((state|action|q|v)_?)?values?|utility|utilities"))
POLICY_NAME = re.compile(_NAME.format("policy|pi|sigma"))


def split(mdp: MDP, answer: Any) -> tuple[list[Any], Any]:
    """The tables of values in an answer, and its policy or None."""
    if isinstance(answer, tuple | list) and not hasattr(answer, "_asdict"):
        given = [part for part in answer if not _is_a_remark(part)]
        is_pair = isinstance(answer, tuple) and len(answer) == 2
        if given and (is_pair or _as_values(mdp, answer) is None):
            parts = [_spread(mdp, keyed(part)) for part in given]
            return _sorted_out(mdp, _without_histories(mdp, parts))
    values, policies = _named(answer, VALUE_NAME), _named(answer, POLICY_NAME)
    if policies:
        return values, _spread(mdp, policies[0])
    if not values and _has_names(answer):
        raise ShapeError(f"Expected the key v, q or policy, but got {listed(list(answer))}.")
    return values or [answer], None


def _named(answer: Any, pattern: re.Pattern[str]) -> list[Any]:
    """The items or attributes with such a name. An array's or a frame's are not its parts."""
    if isinstance(answer, Mapping):
        parts = [part for key, part in answer.items() if pattern.fullmatch(str(key))]
    else:
        names = () if hasattr(answer, "shape") else filter(pattern.fullmatch, dir(answer))
        parts = [getattr(answer, name, None) for name in names]
    return [part for part in parts if not _is_a_remark(part) and not callable(part)]


def _is_a_remark(part: Any) -> bool:
    """Whether it is a count of sweeps, a residual, a status or a dict of such things."""
    return part is None or is_number(part) or isinstance(part, str) or _has_names(part)


def _has_names(part: Any) -> bool:
    keys = part if isinstance(part, Mapping) else ()
    return any(isinstance(key, str) and key.isidentifier() for key in keys)


def _spread(mdp: MDP, part: Any) -> Any:
    """Equal probabilities for each state's best actions, if `part` lists those, or else `part`."""
    if getattr(part, "dtype", None) == np.bool_ and part.ndim == 2:
        part = [np.flatnonzero(row) for row in part]
    rows = list(_items(part))
    if len(rows) < (~mdp.terminal).sum() or not all(_lists_actions(mdp, row) for row in rows):
        return part
    if all(np.shape(row) == (mdp.n_actions,) and sum(row) == 1 for row in rows):
        return part  # These are probabilities already.
    states = part if isinstance(part, Mapping) else range(len(rows))
    spread = np.zeros(mdp.legal.shape)
    for state, row in zip(states, rows, strict=True):
        if state in mdp.states and len(row):
            spread[state, list(row)] = 1 / len(row)
    return spread


def _lists_actions(mdp: MDP, row: Any) -> bool:
    if not isinstance(row, Collection) or isinstance(row, Mapping) or is_number(row):
        return False
    return _holds_integers(row) and len(set(row) & set(mdp.actions)) == len(row)


def _sorted_out(mdp: MDP, parts: list[Any]) -> tuple[list[Any], Any]:
    """Values and a policy, in any order. Of two possible policies, integers win, then the later."""
    policies = [at for at, part in enumerate(parts) if _is_a_policy(mdp, part)]
    if len(parts) == 1 or not policies:
        return parts, None
    at = max(reversed(policies), key=lambda at: _holds_integers(parts[at]))
    return parts[:at] + parts[at + 1 :], parts[at]


def _without_histories(mdp: MDP, parts: list[Any]) -> list[Any]:
    """The first part is no history, and nor are values that follow a policy, however they fall."""
    has_policy_first = (
        len(parts) > 1 and _is_a_policy(mdp, parts[0]) and _as_values(mdp, parts[1]) is not None
    )
    kept = 1 + has_policy_first
    return parts[:kept] + [part for part in parts[kept:] if not _is_a_history(mdp, part)]


def _is_a_history(mdp: MDP, part: Any) -> bool:
    """Whether it lists something for each sweep. Residuals may be as many as the states."""
    if not isinstance(part, list | np.ndarray) or (len(part) and _holds_integers(part)):
        return False
    rows = _as_values(mdp, part)
    if rows is None:
        return isinstance(part, list) or part.ndim == 1
    is_flat_list = isinstance(part, list) and all(map(is_number, part))
    return is_flat_list and bool((np.diff(part) <= 0).all() and 0 <= part[-1] < 1e-4)


def _is_a_policy(mdp: MDP, part: Any) -> bool:
    """Whether it has an action, or a row of probabilities, for each state."""
    rows = _as_values(mdp, part)
    # V may be whole by chance, and Q may hold probabilities.
    if rows is not None and not value_error(mdp, part, 0).fails:
        return False
    if rows is None or rows.ndim == 1:
        return all(item is None or _is_whole(item) for item in _items(part))
    rows = np.nan_to_num(rows[~mdp.terminal])
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1))


def _items(part: Any) -> Iterable[Any]:
    return part.values() if isinstance(part, Mapping) else part if np.iterable(part) else [part]


def _holds_integers(part: Any) -> bool:
    return all(isinstance(item, Integral) for item in _items(part))


def _is_whole(item: Any) -> bool:
    return is_number(item) and float(item).is_integer()


def _as_values(mdp: MDP, part: Any) -> NDArray[np.float64] | None:
    try:
        return read_values(mdp, part)
    except ShapeError:
        return None
