"""What the code did with one step, beside what the exact kernel does."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from refq.kernel.learning import Steps, drift_step, replay_step
from refq.oracle.guard import Overrun, describe_crash
from refq.oracle.rules import Case, Rule
from refq.oracle.snapshots import ShapeError
from refq.oracle.updates.options import Options
from refq.oracle.updates.trials import Trial

# The usual forms of the update round at most 11 times, counting the conversion of their inputs.
ROUNDINGS = 16
UNDERFLOW = float(np.finfo(np.float32).smallest_normal)


class Failure(NamedTuple):
    """Why there is no result: a name from the catalog, and the particulars."""

    name: str
    text: str


def failure_of(error: BaseException, options: Options) -> Failure:
    if isinstance(error, Overrun):
        return Failure("no-answer", f"no answer in {options.timeout:g} s")
    if isinstance(error, ShapeError):
        return Failure("wrong-shape", str(error))
    return Failure("exception", describe_crash(error))


class Change(NamedTuple):
    """An entry that changed, other than the visited one."""

    state: Any
    action: Any
    value: float


@dataclass(frozen=True, eq=False)
class Observation:
    """`value` is the visited entry after step `t` of a trial, known to within `blur`."""

    options: Options
    case: Case
    t: int = 0
    value: float = math.nan
    changes: tuple[Change, ...] = ()
    failure: Failure | None = None
    blur: float = 0.0

    @cached_property
    def expected(self) -> float:
        return expected_value(self.case, self.options)

    @cached_property
    def tolerance(self) -> float:
        return tolerance(self.case, self.options) + self.blur

    @cached_property
    def has_right_value(self) -> bool:
        return abs(self.value - self.expected) <= self.tolerance

    @property
    def is_refused(self) -> bool:
        """Whether the code raised an error for an α or γ of 0 or 1, as correct code may."""
        step, options = self.case.step, self.options
        edges = [step.alpha] * (options.alpha is None) + [step.gamma] * (options.gamma is None)
        raised = self.failure is not None and self.failure.name == "exception"
        return raised and not {0, 1}.isdisjoint(edges)

    def follows(self, rule: Rule) -> bool:
        """Whether a rule gives this value. A wrong rule may have operands of its own."""
        predicted = rule.new_value(self.case)
        slack = ROUNDINGS * self.options.roundoff * abs(predicted)
        return bool(abs(self.value - predicted) <= self.tolerance + slack < math.inf)


# Code under check, behind its calling convention.
Subject = Callable[[Trial], Iterable[Observation]]


def bootstrap_values(case: Case, options: Options) -> Sequence[float]:
    """The entries that the target takes its max over."""
    if options.is_sarsa and case.step.next_action is not None:
        return [case.next_row[case.step.next_action]]
    return case.next_values


def _kernel_step(case: Case, n_next: int, number: Callable[[Any], Any]) -> Steps[Any]:
    """The step on a flat table that holds the old entry, then the entries to bootstrap from."""
    step = case.step
    reward, alpha = number(step.reward), number(step.alpha)
    return Steps(1, [0], [reward], [step.terminated], [1], [1 + n_next], [alpha])


def expected_value(case: Case, options: Options) -> float:
    """The visited entry after the step, computed in fractions and rounded once."""
    q = [_fraction(value) for value in (case.old, *bootstrap_values(case, options))]
    replay_step(q, _fraction(case.step.gamma), _kernel_step(case, len(q) - 1, _fraction), 0)
    return int(q[0].p) / int(q[0].q)


def _fraction(value: float) -> Any:
    """The binary value, which is what the code was given."""
    return fmpq(*value.as_integer_ratio())


def tolerance(case: Case, options: Options) -> float:
    """How far correct code can be from the exact result. It scales with the operands."""
    future = max(bootstrap_values(case, options), default=0.0)
    slip = ROUNDINGS * options.roundoff * (abs(case.old) + abs(case.step.reward) + abs(future))
    # The entries that were read may themselves be rounded copies of the code's own.
    drift = [options.roundoff * abs(case.old), options.roundoff * abs(future)]
    drift_step(drift, case.step.gamma, _kernel_step(case, 1, float), 0, slip)
    return drift[0] + UNDERFLOW


def compare(
    options: Options,
    case: Case,
    before: NDArray[np.float64],
    after: NDArray[np.float64],
    legal: NDArray[np.bool_],
    *,
    t: int = 0,
    strays: Iterable[tuple[Any, Any]] = (),
    blur: NDArray[np.float64] | None = None,
) -> Observation:
    """Observe a whole table. What illegal cells hold is the code's own business."""
    cell = case.step.state, case.step.action
    changed = (after != before) & legal
    changed[cell] = False
    changes = [Change(state, action, math.nan) for state, action in strays]
    if changed.any():
        allowed = ROUNDINGS * options.roundoff * np.abs(before) + (0 if blur is None else blur)
        changed &= ~(np.abs(after - before) <= allowed)
        changes += [Change(s, a, after.item(s, a)) for s, a in np.argwhere(changed).tolist()]
    own_blur = 0.0 if blur is None else blur.item(cell)
    return Observation(options, case, t, after.item(cell), tuple(changes), blur=own_blur)
