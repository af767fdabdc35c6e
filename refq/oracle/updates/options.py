"""What a user declares about the code under check."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

from refq.errors import LimitError, RefqError
from refq.model.arguments import require_one_of
from refq.model.numbers import exact

ALGORITHMS = ("q-learning", "sarsa")
ROUNDOFF = {"float32": 2.0**-24, "float64": 2.0**-53}
MOST_CELLS = 100_000
MOST_EXAMPLES = 100_000


@dataclass(frozen=True)
class Options:
    """None means that the check varies that value. `initial` makes dict tables sparse."""

    algorithm: str = "q-learning"
    masks: bool = False
    alpha: float | None = None
    gamma: float | None = None
    n_states: int | None = None
    n_actions: int | None = None
    initial: float | None = None
    precision: str = "float32"
    examples: int = 100
    seed: int = 0
    timeout: float = 10.0

    def __post_init__(self) -> None:
        require_one_of("algorithm", self.algorithm, ALGORITHMS)
        require_one_of("precision", self.precision, tuple(ROUNDOFF))
        for name in ("alpha", "gamma", "initial", "timeout"):
            if getattr(self, name) is not None:
                vars(self)[name] = float(exact(getattr(self, name)))
        if self.alpha is not None and not 0 < self.alpha <= 1:
            raise RefqError(f"alpha must be above 0 and at most 1, not {self.alpha}.")
        if self.gamma is not None and not 0 <= self.gamma <= 1:
            raise RefqError(f"gamma must be from 0 to 1, not {self.gamma}.")
        if not self.timeout > 0:
            raise RefqError(f"timeout must be above 0, not {self.timeout}.")
        for name, least in (("n_states", 2), ("n_actions", 1), ("examples", 1), ("seed", 0)):
            count = getattr(self, name)
            if count is not None:
                if not isinstance(count, Integral) or int(count) < least:
                    raise RefqError(f"{name} must be a whole number from {least}, not {count!r}.")
                vars(self)[name] = int(count)
        if (self.n_states or 2) * (self.n_actions or 1) > MOST_CELLS:
            raise LimitError(f"The limit for a table under check is {MOST_CELLS:,} cells.")
        if self.examples > MOST_EXAMPLES:
            raise LimitError(f"The limit for examples is {MOST_EXAMPLES:,}.")

    @property
    def is_sarsa(self) -> bool:
        return self.algorithm == "sarsa"

    @property
    def roundoff(self) -> float:
        return ROUNDOFF[self.precision]

    def with_constants(self, constants: dict[str, Any]) -> "Options":
        """As if the user had declared these too."""
        return replace(self, **constants)

    def declared(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        given = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in given if value != field.default}


def read_options(declared: dict[str, Any]) -> Options:
    """The options among a check's keywords, which must hold no others."""
    known = [field.name for field in fields(Options)]
    for name in declared.keys() - known:
        raise RefqError(f"This check has no option {name}. It has {', '.join(known)}.")
    return Options(**declared)
