"""Finding the numbers, and the fewest known deviations, that reproduce some recordings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refq.oracle.replays.deviations import AMOUNTS, part_of
from refq.oracle.replays.following import UNKNOWN
from refq.oracle.replays.hypotheses import DOUBLE, Hypothesis, explains, misses, predict
from refq.oracle.replays.recording import Floats, Recording

# Numbers are fitted on the first recordings, up to this many values, and tested on the rest.
FITTED_VALUES = 10
LONGEST_REFITTED = 500
# How many of the nearest misses with one and with two deviations get a further one.
BEAMS = (1, 4, 1)


class Attempt(NamedTuple):
    """A fitted hypothesis. `rank` is lower the more it explains."""

    rank: tuple[int, float]
    hypothesis: Hypothesis
    fits_leading: bool


def unknowns(hypothesis: Hypothesis, recordings: Sequence[Recording]) -> list[str]:
    """The numbers that these recordings leave open."""
    open_ = {
        "gamma": True,
        "alpha": not all(recording.has_alpha for recording in recordings),
        "q0": any(np.isnan(recording.start).any() for recording in recordings),
    }
    open_ |= {key: key in AMOUNTS for key in hypothesis.deviations}
    return [name for name in open_ if open_[name] and name not in hypothesis.pinned]


def _residuals(hypothesis: Hypothesis, recordings: Sequence[Recording]) -> tuple[Floats, Floats]:
    predictions = [predict(recording, hypothesis) for recording in recordings]
    observed = np.concatenate([recording.observed for recording in recordings])
    values, tolerance = map(np.concatenate, zip(*predictions, strict=True))
    return np.nan_to_num(observed - values, nan=UNKNOWN).clip(-UNKNOWN, UNKNOWN), tolerance


def fit(
    hypothesis: Hypothesis,
    recordings: Sequence[Recording],
    names: Sequence[str],
    *,
    robust: bool = False,
    patience: int = 8,
) -> tuple[Hypothesis, float]:
    """Adjust the named numbers by Gauss–Newton steps. Also gives the relative misfit.

    A robust fit minimizes absolute errors, so that a few wrong values do not move it. The fit is
    given up after `patience` steps that gain little.
    """
    residual, tolerance = _residuals(hypothesis, recordings)
    sizes = [np.full(len(r.observed), np.abs(r.observed).max(initial=0.0)) for r in recordings]
    scale = np.concatenate(sizes) + np.nan_to_num(tolerance, nan=UNKNOWN) * 1e4 + 1e-100
    power, roundoff = 1 if robust else 2, hypothesis.roundoff
    hypothesis = replace(hypothesis, roundoff=0.0)

    def size(errors: Floats) -> float:
        return float(np.linalg.norm((errors / scale).clip(-1e9, 1e9), power))

    for _ in range(60):
        if not names or size(residual) < 1e-17:
            break
        nudged = (hypothesis.with_numbers({name: hypothesis[name] + 1e-7}) for name in names)
        slopes = np.array([(residual - _residuals(h, recordings)[0]) * 1e7 for h in nudged])
        weights = 1 / scale / (np.sqrt(np.abs(residual / scale) + 1e-14) if robust else 1)
        system = np.nan_to_num(slopes * weights).T, np.nan_to_num(residual * weights)
        change = np.linalg.lstsq(*system, rcond=1e-7)[0]
        before = size(residual)
        for share in (1, 0.3, 0.05):
            moved = {
                n: hypothesis[n] + share * float(x) for n, x in zip(names, change, strict=True)
            }
            trial = _residuals(hypothesis.with_numbers(moved), recordings)[0]
            if size(trial) < before:
                hypothesis, residual = hypothesis.with_numbers(moved), trial
                break
        patience -= size(residual) > 0.7 * before
        if not patience or size(residual) > before * (1 - 1e-9):
            break
    return replace(hypothesis, roundoff=roundoff), size(residual)


def _rounded(hypothesis: Hypothesis, names: Sequence[str], digits: int) -> Hypothesis:
    return hypothesis.with_numbers({name: round(hypothesis[name], digits) for name in names})


def _leading(recordings: Sequence[Recording]) -> list[Recording]:
    values = np.cumsum([len(np.unique(recording.observed)) - 1 for recording in recordings])
    return list(recordings[: int(np.searchsorted(values, FITTED_VALUES)) + 1])


def _attempt(hypothesis: Hypothesis, recordings: Sequence[Recording], refit: bool) -> Attempt:
    leading = _leading(recordings)
    names = free = [n for n in unknowns(hypothesis, recordings) if refit or n in AMOUNTS]
    for done, recording in enumerate(recordings):
        if explains(hypothesis, [recording]):
            continue
        is_later = recording not in leading
        # The first recordings may not have shown every number.
        fitted = [*leading, recording] if is_later else leading
        if is_later and len(recording) > LONGEST_REFITTED:
            names = []
        # The initial value is mostly forgotten, so it is fitted only if the others do not suffice.
        first = hypothesis
        for chosen in dict.fromkeys([tuple(n for n in names if n != "q0"), tuple(names)]):
            # Most deviations are wrong guesses, but a lone one with an amount starts far off.
            is_hasty = not _is_one_amount(first) and first.deviations and "q0" not in chosen
            hypothesis, misfit = fit(first, fitted, chosen, patience=2 if is_hasty else 8)
            # Where values were rounded, the best fit can miss what the true, short numbers hit.
            options = [
                hypothesis,
                *(_rounded(hypothesis, chosen or free, n) for n in (2, 3) if misfit < 0.01),
            ]
            so_far = [recording, *recordings[:done]]
            if found := next((h for h in options if explains(h, so_far)), None):
                hypothesis = found
                break
        else:
            return Attempt((len(recordings) - done, misfit), hypothesis, is_later)
    return Attempt((0, 0.0), hypothesis, True)


def _is_one_amount(hypothesis: Hypothesis) -> bool:
    return len(hypothesis.deviations) == 1 and hypothesis.deviations[0] in AMOUNTS


def _extensions(base: Hypothesis, pool: Sequence[str]) -> Iterator[Hypothesis]:
    taken = set(map(part_of, base.deviations))
    # Shaping has many forms, each with an amount to fit, so it is tried only as the first fault.
    taken |= {"reward-shaped"} if not base.is_correct else set()
    return (base.toggled(key) for key in pool if part_of(key) not in taken)


def _is_plausible(hypothesis: Hypothesis, recordings: Sequence[Recording]) -> bool:
    """A departure must not fit by being too slight to matter, or too vague to test."""
    if not hypothesis.deviations and 0 <= hypothesis["gamma"] <= 1:
        return True
    tolerance = _residuals(hypothesis, recordings)[1]
    observed = np.abs(np.concatenate([recording.observed for recording in recordings]))
    tight = tolerance < 0.05 * observed
    others = (hypothesis.toggled(key) for key in hypothesis.deviations if key != "sarsa")
    # A handful of values fits anything that has enough to choose.
    choices = sum(key in AMOUNTS for key in hypothesis.deviations) + len(hypothesis.deviations) - 1
    return (
        len(np.unique(observed)) >= 6 * choices
        and tight.sum() >= min(FITTED_VALUES, np.count_nonzero(observed) / 2)
        and all((np.abs(_residuals(h, recordings)[0]) > tolerance).any() for h in others)
        and (
            "expected-sarsa" not in hypothesis.deviations
            or 0 < hypothesis["expected-sarsa"] < 1.001
        )
    )


def explain(
    recordings: Sequence[Recording], guess: Hypothesis, pool: Sequence[str], most: int
) -> Hypothesis | None:
    """A hypothesis that reproduces every observed value, with up to `most` more deviations."""
    candidates, tried = [(guess, True)], set()
    for depth in range(most + 1):
        attempts = []
        for candidate, refit in candidates:
            if frozenset(candidate.deviations) in tried:
                continue
            tried.add(frozenset(candidate.deviations))
            attempt = _attempt(candidate, recordings, refit)
            if attempt.rank[0]:
                attempts.append(attempt)
            elif _is_plausible(found := _pruned(attempt.hypothesis, recordings), recordings):
                return found
        candidates = []
        for near in sorted(attempts, key=lambda attempt: attempt.rank)[: BEAMS[min(depth, 2)]]:
            # A bad fit can leave the numbers anywhere, so only a good one is built on.
            base = replace(guess, deviations=near.hypothesis.deviations)
            fitted = (
                _attempt(base, _leading(recordings), True).hypothesis if near.fits_leading else None
            )
            # γ = 0 also fits a wrong value of the next state that has so far been 0.
            is_good = fitted is not None and abs(fitted["gamma"]) > 1e-3
            candidates += [
                (h, not is_good) for h in _extensions(fitted if fitted and is_good else base, pool)
            ]
    return None


def _pruned(hypothesis: Hypothesis, recordings: Sequence[Recording]) -> Hypothesis:
    for key in hypothesis.deviations if len(hypothesis.deviations) > 1 else ():
        attempt = _attempt(hypothesis.toggled(key), recordings, True)
        if attempt.rank[0] == 0:
            hypothesis = attempt.hypothesis
    return hypothesis


def tidied(
    hypothesis: Hypothesis, recordings: list[Recording], declared: Mapping[str, float]
) -> Hypothesis:
    """The same explanation with declared or short numbers, and in float64, where those will do."""
    for roundoff in sorted({DOUBLE, hypothesis.roundoff}):
        neat, names = replace(hypothesis, roundoff=roundoff), unknowns(hypothesis, recordings)
        for digits in (3, 6):
            short = {name: declared.get(name, round(neat[name], digits)) for name in names}
            if explains(neat.with_numbers(short), recordings):
                return neat.with_numbers(short)
        if explains(neat, recordings):
            break
    while names:
        name = names.pop(0)
        wished = [declared[name]] if name in declared else []
        for value in dict.fromkeys([*wished, *(round(neat[name], n) for n in (2, 4, 6))]):
            trial = fit(neat.with_numbers({name: value}), _leading(recordings), names)[0]
            if explains(trial, recordings):
                neat = trial
                break
    return neat


def nearest(recordings: Sequence[Recording], guess: Hypothesis, names: Sequence[str]) -> Hypothesis:
    """The numbers that reproduce the most values, where none reproduce all."""
    fitted = fit(guess, recordings, names, robust=True, patience=60)[0]
    rounded = [_rounded(fitted, names, digits) for digits in (2, 4, 6)]
    return min([*rounded, fitted], key=lambda h: sum(int(misses(r, h).sum()) for r in recordings))
