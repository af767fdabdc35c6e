"""What the formats that list a model's transitions share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from refq.errors import listed
from refq.formats.reading import notice
from refq.formats.spelling import number_text
from refq.model.mdp import MDP
from refq.model.numbers import to_fraction


def announce_terminal_states(mdp: MDP, path: Path) -> None:
    """A mistyped successor is a state with no actions too, so say which there are."""
    if ends := [mdp.states[s] for s in np.flatnonzero(mdp.terminal).tolist()]:
        notice(path, f"these states appear only as successors, so are terminal: {listed(ends)}.")


def exact_rows(mdp: MDP) -> Iterator[tuple[int, int, int, str, str, bool]]:
    """Each transition, with indices for its labels and exact text for its numbers."""
    model: Any = mdp.exact
    counts = np.diff(mdp.first_outcome)
    return zip(
        mdp.pair_state.repeat(counts).tolist(),
        mdp.pair_action.repeat(counts).tolist(),
        model.next_state,
        (number_text(to_fraction(p)) for p in model.probability),
        (number_text(to_fraction(r)) for r in model.reward),
        model.terminated,
        strict=True,
    )
