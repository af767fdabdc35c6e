"""The error in numbers that were rounded to be printed or returned."""

from dataclasses import replace

import numpy as np

from refq.oracle.replays.recording import Floats, Recording

MOST_DIGITS = 12


def printing_error(numbers: Floats, fewest_decimals: int) -> Floats:
    """Half a unit in the last place, if these look printed to so many decimals or digits."""
    error, usable = np.zeros(numbers.shape), np.isfinite(numbers) & (numbers != 0)
    x = np.abs(numbers[usable])
    decimals, leading = _places(x), 10 ** np.floor(np.log10(x))
    if decimals is not None and decimals < fewest_decimals:
        return error
    if decimals is not None:
        error += 0.5 * 10.0**-decimals
    if (digits := _places(x / leading)) is not None:
        error[usable] = np.maximum(error[usable], 0.5 * leading * 10.0 ** -max(digits, 2))
    return error


def _places(x: Floats) -> int | None:
    """The fewest decimals in which all of these can be written."""

    def fits(some: Floats, places: int) -> bool:
        return bool((np.abs(np.round(some, places) - some) <= 1e-15 * some).all())

    sample = x[:: len(x) // 1000 + 1]
    return next((n for n in range(MOST_DIGITS + 1) if fits(sample, n) and fits(x, n)), None)


def as_printed(recording: Recording, alpha_is_logged: bool) -> Recording:
    """The recording with room for numbers that were rounded when they were written."""
    steps = recording.steps
    value_error, reward_error = printing_error(steps.value, 2), printing_error(steps.reward, 2)
    table_error = printing_error(recording.table, 2)
    # Rewards and step sizes are often short in truth, but are printed no shorter than values.
    results = value_error if len(recording.logged) else table_error
    finest = float(results.max(initial=0.0))
    alpha_error = steps.alpha_error
    if alpha_is_logged:
        rough, short = printing_error(steps.alpha, 3), printing_error(steps.alpha, 2)
        alpha_error = np.maximum(rough * (np.ptp(steps.alpha) > 0), np.minimum(short, finest))
    slack = np.maximum(printing_error(steps.reward, 4), np.minimum(reward_error, finest))
    printed = recording.with_steps(value_error=value_error, alpha_error=alpha_error, slack=slack)
    start_error = printing_error(recording.start, 3) * (len(np.unique(recording.start)) > 2)
    return replace(printed, table_error=table_error, start_error=start_error)
