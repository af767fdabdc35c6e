"""What `study` returns."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from refq.errors import RefqError, shown
from refq.formats.writing import PathLike
from refq.research import exports, statistics, theory
from refq.research.measuring import Job
from refq.research.statistics import Arrival, Fit, Floats
from refq.research.theory import Bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# An error within this many times the answer's own error bound is mostly rounding.
_NOISE_MARGIN = 10


class Study:
    """The measurements of a study, and statistics over its runs.

    `measures` maps each name to an array [setting, run, checkpoint]. `errors` is the largest
    distance from each setting's `references` entry, and `coverage` the share of pairs visited.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        measures: dict[str, Floats],
        identity: dict[str, Any],
        name: str | None,
        target: float | None,
    ) -> None:
        self.settings = [job.setting for job in jobs]
        self.references = [job.reference for job in jobs]
        self.labels = [setting.label for setting in self.settings]
        self.checkpoints, self.seed = jobs[0].checkpoints, jobs[0].seed
        self.measures, self.identity, self.name, self.target = measures, identity, name, target
        self.errors, self.coverage = measures["error"], measures["coverage"]
        self.steps, self.runs = int(self.checkpoints[-1]), self.errors.shape[1]

    @property
    def policy_loss(self) -> Floats:
        """The most that the greedy policy loses in any state, if it was asked for."""
        return self.measure("policy_loss")

    @property
    def resolution(self) -> list[float]:
        """For each setting, the error below which rounding hides the rest."""
        return [_NOISE_MARGIN * reference.error_bound for reference in self.references]

    def measure(self, name: str) -> Floats:
        """One of `measures`."""
        if name not in self.measures:
            raise RefqError(f"The study recorded {', '.join(self.measures)}; not {shown(name)}.")
        return self.measures[name]

    def quantiles(self, levels: ArrayLike = exports.LEVELS, measure: str = "error") -> Floats:
        """Quantiles over the runs, as an array [setting, level, checkpoint]."""
        for level in np.ravel(np.array(levels, object)):
            check_number("A quantile's level", level, most=1)
        return np.array([statistics.quantiles(runs, levels) for runs in self.measure(measure)])

    def exponents(self, since: float | None = None, confidence: float = 0.95) -> list[Fit]:
        """Each setting's fit of error ∝ steps^exponent, from step `since` (the last decade) on.

        There is none for a setting in which a run gets down to the `resolution`.
        """
        since = self.steps // 10 if since is None else check_number("since", since)
        check_number("confidence", confidence, most=1)
        window = self.checkpoints >= since
        return [
            statistics.fit_exponent(self.checkpoints[window], errors, confidence)
            if (errors > resolution).all()
            else Fit()
            for errors, resolution in zip(self.errors[:, :, window], self.resolution, strict=True)
        ]

    def steps_to(self, error: float) -> list[Arrival]:
        """For each setting, when its runs first had at most this error, and how many never did."""
        check_number("The target error", error)
        return [statistics.arrival(self.checkpoints, errors, error) for errors in self.errors]

    @cached_property
    def bounds(self) -> list[Bound | None]:
        """For each setting, the proved bound whose hypotheses it meets, if there is one."""
        bounds: list[Bound | None] = []
        for index, (setting, answer) in enumerate(zip(self.settings, self.references, strict=True)):
            if theory.meets_mitchell(setting):
                first = np.abs(setting.initial_table - answer.values).max() + answer.error_bound
                bounds.append(theory.mitchell(setting, first, self.measures["intervals"][index]))
            elif theory.meets_finite_time(setting):
                bounds.append(theory.finite_time(setting, self.checkpoints, self.runs))
            else:
                bounds.append(None)
        return bounds

    def summary(self) -> list[dict[str, Any]]:
        """A row for each setting: its final error, its exponent and its steps to the `target`."""
        return exports.summary(self)

    def to_dict(self, every_run: bool = True) -> dict[str, Any]:
        """The results and all that is needed to repeat them, ready for `json.dumps`."""
        return exports.document(self, every_run)

    def save(self, path: PathLike) -> None:
        """Write every measurement to .csv, .tsv or .json, or the plot to .png, .svg or .pdf."""
        exports.save(self, path)

    def plot(
        self,
        measure: str | None = None,
        *,
        ax: Axes | None = None,
        labels: Sequence[str] | None = None,
    ) -> Figure:
        """Medians, 10–90% bands and proved bounds, on `ax` or in a panel for each γ."""
        from refq.research.plots import plot

        return plot(self, measure, ax, labels)

    def __repr__(self) -> str:
        return f"<Study of {len(self.settings)} setting(s), {self.runs} runs of {self.steps} steps>"


def check_number(name: str, value: Any, most: float = math.inf) -> float:
    """Refuse anything but a number from 0 to `most`."""
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= most):
        extent = "at least 0" if most == math.inf else f"from 0 to {most}"
        raise RefqError(f"{name} must be a number, {extent}, not {shown(value)}.")
    return float(value)
