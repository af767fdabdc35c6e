"""Probes that tell Q-learning's relatives by their signatures, where no replay fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from refq.oracle.figures import figure
from refq.oracle.loops.environment import Episode, Script
from refq.oracle.loops.rig import Probe, Rig
from refq.oracle.loops.scripts import Playwright, padding_for_a_long_run, spread
from refq.oracle.loops.step_sizes import StepSizes
from refq.oracle.replays.evidence import describe_step, step_line
from refq.oracle.replays.hypotheses import Hypothesis, filled_in, replay_under
from refq.oracle.replays.recording import Recording
from refq.oracle.report import Finding, finding

# Episodes on two states x and y and the end, given a reward. x never earns that reward.
Scene = Callable[[int, int, int, float], list[Episode]]


def _rewarded(state: int, end: int, reward: float) -> Episode:
    return Episode([state, end], [reward])


SCENES: dict[str, tuple[Scene, str]] = {
    "reward-leaks": (
        lambda x, y, end, r: [Episode([x, end], [0.0]), _rewarded(y, end, r)],
        "It only ever terminated, with no reward",
    ),
    "no-terminal-mask": (
        lambda x, y, end, r: [_rewarded(y, end, r), Episode([x, y], [0.0])],
        "It only ever terminated, with no reward",
    ),
    "replay": (
        lambda x, y, end, r: [Episode([x, y, end], [0.0, 0.0]), _rewarded(y, end, r)],
        "Its successor was not rewarded until a later episode",
    ),
    "traces": (
        lambda x, y, end, r: [Episode([x, y, end], [0.0, r])],
        "Its successor was not rewarded until the next step",
    ),
}
MOST_SCENES = 16
LINKS_WANTED = 40
LINKS_PER_HUB = 8


def _numbers(author: Playwright, count: int, length: int) -> list[int]:
    """Where groups of `length` episodes start: half of them at once, and half all over the run."""
    slack = 3 * count * author.rig.counts_steps
    groups = max(1, (author.last - slack - author.first + 1) // length)
    early = min(count // 2, groups)
    slots = [*range(early), *spread(early, groups - 1, count - early)]
    return [author.first + length * slot for slot in slots]


def _pairs(rig: Rig) -> list[tuple[int, int]]:
    return list(zip(rig.pool[::2], rig.pool[1::2], strict=False))[:MOST_SCENES]


def _staged(author: Playwright, scene: Scene, reward: float, pad_length: int) -> Probe:
    """A run that plays the scene once on each pair of states."""
    rig, pairs = author.rig, _pairs(author.rig)
    episodes: dict[int, Episode] = {}
    for number, (x, y) in zip(_numbers(author, len(pairs), 2), pairs, strict=False):
        episodes |= dict(enumerate(scene(x, y, rig.end, reward), number))
    return rig.play(rig.script(episodes, pad_length=pad_length))


def influence(author: Playwright, name: str, pad_length: int) -> Finding | None:
    """A finding if a state gains value in the way that the named scene tests for."""
    rig, (scene, reason) = author.rig, SCENES[name]
    reward, pairs = rig.loud_reward, _pairs(rig)
    recording = _staged(author, scene, reward, pad_length).recording
    steps = recording.steps
    for x, y in pairs:
        value = recording.table[x].max()
        if value > 1e-12 * reward + rig.whole_numbers:
            taken = np.flatnonzero(np.isin(steps.state, (x, y))).tolist()
            case = [describe_step(recording, t) for t in taken]
            summary = f"State {recording.states[x]!r} has the value {figure(value)}. {reason}."
            return finding(name, "\n".join([*map(step_line, case), summary]), {"steps": case})
    return None


def cut_short(author: Playwright) -> Finding | None:
    """A finding if a truncated step gains nothing, or loses, while its twin that goes on gains."""
    rig, reward = author.rig, author.rig.loud_reward
    repeats = min((author.last - author.first + 1) // (4 + rig.counts_steps), 200)
    if not rig.can_truncate or len(rig.pool) < 4 or repeats < 7:
        return None
    cut, goal, twin, twins_goal = rig.pool[:4]
    cost = -1e-6 * reward
    scene = [
        *(_rewarded(state, rig.end, reward) for state in (goal, twins_goal)),
        Episode([twin, twins_goal, rig.end], [cost, 0.0]),
        Episode([cut, goal], [cost], terminated=False, truncated=True),
    ]
    table = rig.play(rig.script(dict(enumerate(scene * repeats, author.first)))).recording.table
    if table[cut].min() < 1e3 * cost:
        evidence = (
            f"A step for {figure(cost)} into a state worth {figure(table[goal].max())} was "
            f"truncated {repeats} times, and is worth {figure(table[cut].min())}."
        )
        return finding("reward-shaped", evidence) if table[twin].max() > 0 else None
    if table[twin].max() < -1e3 * cost or table[cut].max() > -cost or table[cut].min() > cost / 1e3:
        return None
    evidence = (
        f"A step for {figure(cost)} into a state worth {figure(table[goal].max())} was truncated "
        f"{repeats} times, and gained no value.\nA like step that went on is worth "
        f"{figure(table[twin].max())}."
    )
    return finding("truncation-as-termination", evidence)


def _reads_what_it_shows(author: Playwright) -> bool:
    """Whether one reward can reach both its state and a state before it, in the returned table.

    A learner that only skips updates does that. Each of two tables reads the other one.
    """

    def scene(x: int, y: int, end: int, reward: float) -> list[Episode]:
        # Waits of any length, so that no rhythm of skips always hits one of the two steps.
        wait = author.random.randint(1, 4)
        return [_rewarded(y, end, reward), Episode([x] * wait + [y, end], [0.0] * (wait + 1))]

    reward, pairs = author.rig.loud_reward, _pairs(author.rig)
    runs = (_staged(author, scene, reward, 1).recording.table.max(axis=1) for _ in range(5))
    return any(min(bests[x], bests[y]) > 1e-6 * reward for bests in runs for x, y in pairs)


def double_q(author: Playwright, sizes: StepSizes) -> Finding | None:
    """With two tables, a second visit sometimes leaves what the first one learned untouched."""
    rig, kept, actions, unseen = author.rig, [], [], []
    for shift in range(6):
        states = rig.pool[: max(1, min(24, (author.last - author.first) // 3))]
        episodes = [
            _rewarded(s, rig.end, rig.loud_reward * (i == 0)) for s in states for i in (0, 1, 2)
        ]
        probe = rig.play(rig.script(dict(enumerate(episodes, author.first + shift))))
        recording, weights = probe.recording, sizes.by_time(probe)
        steps = recording.steps
        for t in np.flatnonzero(steps.reward).tolist():
            value = recording.table[steps.state[t], steps.action[t]] / steps.reward[t]
            unseen.append(abs(value) < 1e-12)
            if (
                recording.last_write[steps.state[t], steps.action[t]] > t
                and weights[t : t + 3].all()
            ):
                kept.append(bool(np.isclose(value, weights[t], rtol=1e-6, atol=0)))
                actions.append(steps.action.item(t))
        if len(kept) >= 24:
            break
    hides_rewards = np.mean(unseen or [0]) > 0.2
    if hides_rewards and _reads_what_it_shows(author):
        return None
    # Which table is updated does not depend on the action.
    if len(set(zip(actions, kept, strict=True))) > len(set(actions)):
        evidence = f"Later visits left {sum(kept)} of {len(kept)} entries as they were."
        return finding("double-q", evidence)
    if hides_rewards and np.mean(unseen) < 0.8:
        evidence = f"{sum(unseen)} of {len(unseen)} rewards never reached the returned table."
        return finding("double-q", evidence)
    return None


@dataclass(frozen=True)
class Link:
    """A step into a hub: γ times the value that it took for the hub, and what the hub held."""

    discounted: float
    row: np.ndarray
    earlier_bests: list[float]
    taken_next: int


def _hub_script(author: Playwright, pad_length: int) -> Script:
    """Episodes that go from a hub to a state of their own, back to the hub, and end."""
    rig, episodes = author.rig, []
    states = author.random.sample(rig.pool, min(len(rig.pool), LINKS_WANTED + 5))
    for first in range(0, len(states), LINKS_PER_HUB + 1):
        hub, *spokes = states[first : first + LINKS_PER_HUB + 1]
        for i, spoke in enumerate(spokes):
            # Rewards grow, so that the best value changes often. The first are small enough to
            # show a cold softmax.
            size = (rig.loud_reward if rig.level else rig.scale) * 2.5 ** (i + 1 - LINKS_PER_HUB)
            rewards = [size * author.random.uniform(0.8, 1), size * 0.1, size * 0.3]
            episodes.append(Episode([hub, spoke, hub, rig.end], rewards))
    numbers = _numbers(author, len(episodes), 1)
    return rig.script(dict(zip(numbers, episodes, strict=False)), pad_length=pad_length)


def _links(recording: Recording) -> list[Link]:
    """Hubs read only untouched states, so what they hold is the same under every relative."""
    blank = replace(recording, start=np.zeros(recording.start.shape))
    steps = filled_in(blank, Hypothesis()).steps
    replay = replay_under(blank, Hypothesis(numbers={"gamma": 0.0}))
    new, room = (
        replay.working.new,
        replay.tolerance + 1e-5 * np.abs(replay.table).max(axis=1)[:, None],
    )
    is_as_replayed = (np.abs(recording.table - replay.table) <= room).all(axis=1)
    q, links = blank.start.copy(), []
    bests: dict[int, list[float]] = {}
    for t, (state, action, hub) in enumerate(
        zip(steps.state, steps.action, steps.next_state, strict=True)
    ):
        if np.isnan(steps.alpha[t]):
            q[state] = np.nan
        if state not in bests and steps.alpha[t] > 0 and q[hub].max() > 0 and is_as_replayed[hub]:
            used = recording.table[state, action] / steps.alpha[t] - steps.reward[t]
            links.append(Link(used, q[hub].copy(), [0.0, *bests[hub]], steps.next_action[t]))
        q[state, action] = new[t]
        bests.setdefault(state, []).append(q[state].max())
    return links


def gather_links(author: Playwright, sizes: StepSizes, pad_length: int) -> list[Link]:
    links: list[Link] = []
    for _ in range(5):
        probe = author.rig.play(_hub_script(author, pad_length))
        links += _links(sizes.applied_to(probe))
        if len(links) >= LINKS_WANTED - LINKS_PER_HUB:
            break
    return links


def catches_up(author: Playwright, sizes: StepSizes, gamma: float) -> list[bool]:
    """For states that are rewarded early, whether their best value is in use by the end."""
    rig, episodes = author.rig, {}
    quarter = (author.last - author.first) // (4 + 12 * rig.counts_steps)
    pairs = _pairs(rig)[: max(1, quarter)]
    size = rig.loud_reward if rig.level else rig.scale
    for i, (hub, spoke) in enumerate(pairs):
        # Penalties first, so that even a greedy learner's best action is not always the same.
        tries = -i % min(rig.interface.n_actions, 6)
        episodes[author.first + i] = Episode(
            [hub] * (tries + 1) + [rig.end], [-size] * tries + [size]
        )
        late = author.last - i - 8 * len(pairs) * rig.counts_steps
        episodes[late] = Episode([spoke, hub, rig.end], [size * 0.1] * 2)
    probe = rig.play(rig.script(episodes, pad_length=padding_for_a_long_run(rig)))
    links = _links(sizes.applied_to(probe))
    return [_all_among([link], gamma, READINGS["q-learning"]) for link in links]


def _all_among(links: list[Link], gamma: float, values: Callable[[Link], object]) -> bool:
    return all(
        (np.abs(gamma * np.array(values(link)) - link.discounted) <= 1e-5 * link.row.max()).any()
        for link in links
    )


READINGS: dict[str, Callable[[Link], object]] = {
    "q-learning": lambda link: link.row.max(),
    "sarsa": lambda link: link.row[link.taken_next],
    "target-table": lambda link: link.earlier_bests,
    "sarsa-action-not-taken": lambda link: link.row,
}


def read_links(links: list[Link], declared_gamma: float | None) -> tuple[str, float] | None:
    """Which value of the next state the learner uses, and its γ."""
    ratios = [
        link.discounted / value
        for link in links
        if link.discounted > 1e-4 * link.row.max()
        for value in {*link.row.tolist(), *link.earlier_bests}
        if value > 0
    ]
    if len(links) < LINKS_PER_HUB or not ratios:
        return None
    gammas = sorted(set(np.round(ratios[:60], 7).tolist()))
    for name, values in READINGS.items():
        for gamma in gammas:
            if gamma <= 1 + 1e-6 and _all_among(links, gamma, values):
                return name, gamma
    if declared_gamma and any(
        x.discounted > 1.001 * declared_gamma * max(x.earlier_bests) for x in links
    ):
        return "above the best", declared_gamma
    # An average lies between the mean and the best, and its weight on the best varies.
    gamma = declared_gamma or 1.0
    lowest = declared_gamma or max(link.discounted / link.row.max() for link in links)
    within = all(
        lowest * link.row.mean() * (1 - 1e-5) <= link.discounted <= gamma * link.row.max() * 1.00001
        for link in links
    )
    return ("average", lowest) if within else None


def averages(author: Playwright, sizes: StepSizes, pad_length: int) -> bool:
    """Whether a penalty on one action lowers a state's value, but not below the mean of its row.

    It cannot lower a max at all.
    """
    rig = author.rig

    def scene(x: int, y: int, end: int, penalty: float) -> list[Episode]:
        return [_rewarded(y, end, penalty), Episode([x, y, end], [0.0, 0.0])]

    probe = _staged(author, scene, -(rig.loud_reward if rig.level else 0.01), pad_length)
    uniform = Hypothesis(("expected-sarsa",), {"expected-sarsa": 1.0, "gamma": 1.0})
    before, noise = [x for x, _ in _pairs(rig)], 1e-12 * rig.loud_reward
    values = probe.recording.table[before]
    lowest = replay_under(sizes.applied_to(probe), uniform).table[before]
    return bool((values < -noise).any() and (values >= 1.01 * lowest - noise).all())
