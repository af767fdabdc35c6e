"""Reading the options that `refq learn` and `refq study` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import typer

from refq.cli.options import Reading, open_table
from refq.errors import ModelError, RefqError, shown

if TYPE_CHECKING:
    from refq.model.mdp import MDP


def option(metavar: str, text: str) -> Any:
    """An option with its help."""
    return typer.Option(metavar=metavar, help=text)


def read_count(name: str, text: str | None) -> int | None:
    """The whole number given to the option `name`, where 1e6 will do."""
    from refq.model.numbers import exact

    if text is None:
        return None
    try:
        value = exact(text)
    except ModelError:
        value = None
    if value is None or value.denominator > 1:
        raise RefqError(f"--{name} takes a whole number such as 5000 or 1e6, not {shown(text)}.")
    return value.numerator


def read_q0(text: str, mdp: MDP, reading: Reading) -> Any:
    """A number, or the table in a file."""
    from refq.model.numbers import exact

    try:
        return exact(text)
    except ModelError:
        return open_table(text, mdp, reading).values


def read_policy(path: str, mdp: MDP, reading: Reading) -> Any:
    """Probabilities, or one action index for each state. Illegal pairs are read as −inf."""
    table = open_table(path, mdp, reading).values
    table[table == float("-inf")] = 0
    return table
