"""What the user says that the learner should do."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from refq.errors import RefqError, shown
from refq.learners.formulas import Formula, read_formula
from refq.model.numbers import exact
from refq.oracle.loops.recording import Floats, Recording
from refq.oracle.updates.options import ALGORITHMS

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "max": np.maximum,
    "min": np.minimum,
    "log": np.log,
    "exp": np.exp,
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class Declared:
    """`numbers` holds those of gamma, alpha and q0 that were given as one number."""

    numbers: dict[str, float]
    formula: Formula | None
    algorithm: str

    def scheduled(self, recording: Recording) -> Recording:
        """The recording with the step sizes of the declared formula."""
        assert self.formula is not None
        steps = recording.steps
        values = {"n": steps.visits, "t": steps.clock + 1, "gamma": self.numbers.get("gamma")}
        return recording.with_alpha(_on_columns(self.formula, values) + np.zeros(len(recording)))


def _on_columns(formula: Formula, values: dict[str, Any]) -> Floats:
    if formula.operands:
        operands = (_on_columns(operand, values) for operand in formula.operands)
        return np.asarray(_ARITHMETIC[formula.operation](*operands))
    return np.asarray(values.get(formula.operation, formula.number), float)


def _number(name: str, value: Any) -> Fraction:
    try:
        number = exact(value)
        float(number)
    except (RefqError, OverflowError) as error:
        raise RefqError(f"{name} must be a finite number, not {shown(value)}.") from error
    return number


def read_declarations(gamma: Any, alpha: Any, q0: Any, algorithm: str) -> Declared:
    """Validate a check's options."""
    if algorithm not in ALGORITHMS:
        raise RefqError(f"The algorithm must be q-learning or sarsa, not {algorithm!r}.")
    given = {"gamma": gamma, "q0": q0}
    numbers = {name: _number(name, value) for name, value in given.items() if value is not None}
    if not 0 <= numbers.get("gamma", 0) <= 1:
        raise RefqError(f"gamma must be within [0, 1], not {gamma}.")
    floats = {name: float(value) for name, value in numbers.items()}
    formula = None
    if alpha is not None:
        formula = read_formula(alpha if isinstance(alpha, str) else _number("alpha", alpha))
        if "gamma" in formula.variables and gamma is None:
            raise RefqError(f"The step size {alpha!r} uses gamma, so give gamma too.")
        if formula.is_constant:
            floats["alpha"], formula = float(formula.at(numbers)), None
            if not 0 < floats["alpha"] < np.inf:
                raise RefqError(f"alpha must be a number above 0, not {alpha}.")
    return Declared(floats, formula, algorithm)
