"""A training function made ready for probes: what is known of it, and recordings of its runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from refq.oracle.loops.connecting import LONG_EPISODE, USUAL, Connection
from refq.oracle.loops.environment import TIME_LIMIT_KEY, Episode, Interface, Script, Tape
from refq.oracle.loops.results import parts, read
from refq.oracle.loops.running import Runner, Stopped
from refq.oracle.replays.hypotheses import SINGLE
from refq.oracle.replays.recording import Columns, Flags, Floats, Recording, columns_of
from refq.oracle.report import finding
from refq.oracle.snapshots import ShapeError, Snapshot

# Rewards this much larger than an unknown quantity make it negligible.
DWARFING = 2.0**40
# The same for a table of whole numbers, which may have only 32 bits.
WHOLE_SCALE = 2.0**22
POOL_SIZE = 100


@dataclass(frozen=True)
class Probe:
    """A script, and the run that it led to. `recording` has every state."""

    rig: Rig
    script: Script
    tape: Tape
    recording: Recording

    @property
    def keeps_to_masks(self) -> bool:
        """Whether the loop took legal actions only."""
        steps = self.recording.steps
        return bool(self.recording.legal[steps.state, steps.action].all())


@dataclass(frozen=True)
class Rig:
    """Scripts use the states in `pool`. Those in `spare` are higher, and `end` is never acted in.

    `start` is the initial table, or NaN if none can be seen, and is right to within `noise`.
    `level` is the size of what the table holds without any reward. A loop that `counts_steps`
    takes `episodes` steps in all. `limit` is the loop's own limit on an episode. `rounding` is
    what a loop that rounds its table before returning it may be off by.
    """

    runner: Runner
    interface: Interface
    table_key: Any
    pad: int
    end: int
    pool: Sequence[int]
    spare: Sequence[int]
    start: Floats
    noise: float
    level: float
    roundoff: float
    episodes: int
    counts_steps: bool
    limit: int | None
    reads_masks: bool
    can_truncate: bool
    whole_numbers: bool = False
    rounding: float = 0.0

    @property
    def scale(self) -> float:
        """What scripts multiply their rewards by."""
        return max(1.0, self.noise * DWARFING, self.whole_numbers * WHOLE_SCALE)

    @property
    def loud_reward(self) -> float:
        """A reward beside which the initial table does not count."""
        return 64 * WHOLE_SCALE if self.whole_numbers else self.level * 2.0**60 or 1.0

    @property
    def holds_large_values(self) -> bool:
        """Whether the table has room for rewards of millions."""
        return self.roundoff <= SINGLE and not self.whole_numbers

    @property
    def is_resizable(self) -> bool:
        """Whether the loop took the states that it was offered, and starts at one value."""
        is_flat = len(np.unique(self.start)) == 1
        return is_flat and self.interface.states == USUAL.states and self.interface.model is None

    @property
    def longest(self) -> int:
        """The longest episode that the loop plays to its end."""
        return self.limit or LONG_EPISODE

    def script(self, episodes: dict[int, Episode], **options: Any) -> Script:
        """As many of these episodes as end before the run does, whose last update may be due."""
        kept, extra = {}, 0
        for number, episode in sorted(episodes.items()):
            extra += (len(episode.rewards) - 1) * self.counts_steps
            if number + extra < max(1, self.episodes - 1):
                kept[number] = episode
        return Script(kept, self.pad, self.end, **options)

    def play(self, script: Script) -> Probe:
        """Run the loop on a script."""
        result, tape = self.runner.run(self.interface, script)
        table = _table_at(result, self.table_key, self.interface)
        steps = _columns(tape)
        steps = steps._replace(slack=steps.slack + 4 * self.whole_numbers)
        legal = np.ones(table.values.shape, bool) if script.legal is None else script.legal
        values = np.where(table.present, table.values, 0.0)
        # NaN would mean that the entry is not judged.
        values[np.isnan(values)] = np.inf
        values[[self.pad, self.end]] = np.nan
        start_error = self.noise + self.rounding * (self.level > 0)
        errors = np.full(legal.shape, start_error), np.full(legal.shape, self.rounding)
        labels = self.interface.states, range(self.interface.n_actions)
        recording = Recording(
            *labels, steps, legal, self.start, errors[0], values, errors[1], ~table.present
        )
        return Probe(self, script, tape, recording)

    def resized(self, n_states: int, n_actions: int) -> Rig:
        """The same at another size, if it `is_resizable`."""
        start = np.full((n_states, n_actions), self.start[self.pool[0], 0])
        interface = replace(self.interface, states=range(n_states), n_actions=n_actions)
        return replace(self, interface=interface, start=start)


def _table_at(result: Any, key: Any, interface: Interface) -> Snapshot:
    try:
        return read(parts(result).get(key), interface)
    except ShapeError as error:
        raise Stopped(finding("wrong-shape", str(error))) from None


def _columns(tape: Tape) -> Columns:
    kinds = [int, int, int, int, float, int, bool, bool]
    columns = list(zip(*tape.rows, strict=True)) or [()] * len(kinds)
    arrays: list[Any] = [np.array(c, kind) for c, kind in zip(columns, kinds, strict=True)]
    return columns_of(*arrays)


def build_rig(runner: Runner, connection: Connection) -> Rig:
    """Draw what can be known from the two runs without rewards."""
    interface, first, second = connection
    key = _table_key(runner, connection)
    early, late = first.tables[key], second.tables.get(key, first.tables[key])
    start, noise = _initial_table(early.values, late.values)
    held = np.concatenate([early.values, late.values])
    level = float(np.abs(held[np.isfinite(held)]).max(initial=0.0))
    if level == 0 and np.isnan(start).all():
        start = np.zeros(start.shape)
    terminal = _terminal_states(interface, start)
    end = int(np.flatnonzero(terminal)[-1]) if terminal.any() else len(start) - 1
    pad, *pool = (state for state in np.flatnonzero(~terminal).tolist() if state != end)
    counts_steps = first.tape.episodes < second.tape.episodes
    ran_on = first.tape.episodes > 1 or not counts_steps
    longest = first.tape.longest_episode
    return Rig(
        runner=runner,
        interface=interface,
        table_key=key,
        pad=pad,
        end=end,
        pool=pool[:POOL_SIZE],
        spare=pool[POOL_SIZE:],
        start=np.where(np.isinf(start), 0.0, start),
        noise=noise,
        level=level,
        roundoff=early.roundoff,
        episodes=second.tape.episodes,
        counts_steps=counts_steps,
        limit=longest if longest < LONG_EPISODE and ran_on else None,
        reads_masks="action_mask" in first.tape.keys_read,
        can_truncate=interface.step_gives_truncated or TIME_LIMIT_KEY in first.tape.keys_read,
    )


def _table_key(runner: Runner, connection: Connection) -> Any:
    """Of several tables, such as values, counts and a policy, the one that a penalty lowers."""
    interface, first, _ = connection
    if len(first.tables) == 1:
        return next(iter(first.tables))
    penalty = Episode([1, 0], [-1000.0])
    result, _ = runner.run(interface, Script(dict.fromkeys(range(200), penalty), pad=0, end=0))
    rows = {key: _table_at(result, key, interface).values[1] for key in first.tables}
    return min(rows, key=lambda key: np.nan_to_num(rows[key], posinf=0, neginf=0).min())


def _initial_table(early: Floats, late: Floats) -> tuple[Floats, float]:
    """The table before any step, and how far off it may be."""
    start = np.concatenate([late[:2], early[2:]])
    seen = start[np.isfinite(start)]
    if len(seen) >= start.size / 2 and np.array_equal(early[2:-1], late[2:-1], equal_nan=True):
        return np.nan_to_num(start, nan=-np.inf, neginf=-np.inf), 0.0
    if len(seen) < start.size / 2:
        # A dict shows only the entries that were touched. Of those, a step changed just one here.
        row = np.sort(early[1][np.isfinite(early[1])])
        if len(np.unique(row)) <= 2:
            is_seen = len(row) > 2
            return np.full(start.shape, row[1] if is_seen else np.nan), 0.0
        seen = row
    # The values differ from run to run. Rows of zeros are kept, as they mark terminal states.
    return np.zeros(start.shape), 30 * float(np.abs(seen).max())


def _terminal_states(interface: Interface, start: Floats) -> Flags:
    """States that the loop may know to be terminal, so that a script must not act in them."""
    zero_rows = (start == 0).all(axis=1)
    terminal: Flags = np.isinf(start).any(axis=1) | (zero_rows & (zero_rows.mean() < 0.5))
    outcomes = getattr(getattr(interface.model, "unwrapped", None), "P", None)
    if isinstance(outcomes, dict) and len(outcomes) == len(start):
        terminal |= [
            all(outcome[3] for pair in row.values() for outcome in pair)
            for row in outcomes.values()
        ]
    return terminal if (~terminal).sum() >= 4 else np.zeros(len(start), bool)
