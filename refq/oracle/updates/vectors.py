"""Cases with their answers, for projects that have no Python."""

from collections.abc import Iterator
from typing import Any

from refq.oracle.guard import isolated
from refq.oracle.updates import recipes
from refq.oracle.updates.observations import Observation
from refq.oracle.updates.options import Options
from refq.oracle.updates.protocol import fields_of
from refq.oracle.updates.trials import build


def vectors(options: Options) -> Iterator[dict[str, Any]]:
    """The fields of each request, then the visited entry's new value and its tolerance."""
    with isolated():
        chosen = [*recipes.ordinary(options), *recipes.unusual(options, most_states=300)]
    for recipe in chosen:
        trial = build(recipe, options)
        answer = Observation(options, trial.case())
        yield fields_of(trial) | {"expected": answer.expected, "tolerance": answer.tolerance}
