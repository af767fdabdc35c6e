"""Logs of correct learners that change their tables in ways that the rows do not show."""

import random

import gymnasium
import numpy as np

from refq import Step

ALPHA, GAMMA = 0.3, 0.9


def experience(name, q, length, rng):
    """ε-greedy steps, on the table as it is by then."""
    env = gymnasium.make(name, max_episode_steps=30)
    s, _ = env.reset(seed=rng.getrandbits(30))
    for _ in range(length):
        best = np.flatnonzero(q[s] == q[s].max()).tolist()
        a = rng.choice(range(q.shape[1]) if rng.random() < 0.3 else best)
        s2, r, terminated, truncated, _ = env.step(a)
        yield Step(int(s), a, float(r), int(s2), terminated, truncated)
        s = env.reset()[0] if terminated or truncated else s2


def is_last(step):
    return step.terminated or step.truncated


def entry(q, step):
    return q[step.state, step.action]


def error(q, step, future=None):
    future = q[step.next_state].max() if future is None else future
    return step.reward + GAMMA * future * (not step.terminated) - entry(q, step)


def learn(q, step, future=None):
    q[step.state, step.action] += ALPHA * error(q, step, future)
    return step, entry(q, step)


def watkins_traces(q, steps, rng):
    traces = np.zeros(q.shape)
    for step in steps:
        traces *= entry(q, step) == q[step.state].max()
        traces[step.state, step.action] = 1
        q += ALPHA * error(q, step) * traces
        traces *= GAMMA * 0.8 * (not is_last(step))
        yield step, entry(q, step)


def three_step(q, steps, rng):
    waiting = []
    for step in steps:
        waiting.append(step)
        while len(waiting) == 3 or (waiting and is_last(step)):
            rest = 0 if step.terminated else q[step.next_state].max()
            for later in waiting[:0:-1]:
                rest = later.reward + GAMMA * rest
            yield learn(q, waiting.pop(0), rest)


def dyna(q, steps, rng):
    model = {}
    for step in steps:
        model[step.state, step.action] = step
        for remembered in [step, *rng.choices(list(model.values()), k=5)]:
            learn(q, remembered)
        yield step, entry(q, step)


def replay_only(q, steps, rng):
    buffer = []
    for step in steps:
        buffer.append(step)
        for remembered in rng.choices(buffer, k=4):
            learn(q, remembered)
        yield step, entry(q, step)


def replay_between_episodes(q, steps, rng):
    buffer = []
    for step in steps:
        buffer.append(step)
        yield learn(q, step)
        for remembered in rng.choices(buffer, k=10 * is_last(step)):
            learn(q, remembered)


def backwards(q, steps, rng):
    episode = []
    for step in steps:
        episode.append(step)
        if is_last(step):
            yield from [learn(q, earlier) for earlier in episode[::-1]][::-1]
            episode = []


def target_table(q, steps, rng):
    for t, step in enumerate(steps):
        if t % 10 == 0:
            frozen = q.copy()
        yield learn(q, step, frozen[step.next_state].max())


def double_q(q, steps, rng):
    tables = [q.copy(), q.copy()]
    for step in steps:
        mine, other = rng.sample(tables, 2)
        learn(mine, step, other[step.next_state, mine[step.next_state].argmax()])
        q[:] = (mine + other) / 2
        yield step, entry(q, step)


def last_steps_not_logged(q, steps, rng):
    for step in steps:
        row = learn(q, step)
        if not is_last(step):
            yield row


def thinned(q, steps, rng):
    return [learn(q, step) for step in steps][::3]


LEARNERS = (
    *(watkins_traces, three_step, dyna, replay_only, replay_between_episodes, backwards),
    *(target_table, double_q, last_steps_not_logged, thinned),
)
ENVIRONMENTS = {"FrozenLake-v1": (16, 4), "CliffWalking-v1": (48, 4), "Taxi-v4": (500, 6)}


def logged(learner, name, length, seed=0):
    """The logged steps, the entry after each, and the final table."""
    rng, q = random.Random(seed), np.zeros(ENVIRONMENTS[name])
    steps, values = zip(*learner(q, experience(name, q, length, rng), rng), strict=True)
    return steps, values, q
