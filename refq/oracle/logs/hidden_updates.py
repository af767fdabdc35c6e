"""Telling wrong updates from ones that a log does not show.

A learner with traces, planning, replay or a second table changes entries between its rows, and so
does one whose log leaves out steps. A value that no replay gives is therefore a fault only where
it is too rare for that, or where no such update can have reached.
"""

import numpy as np

from refq.oracle.replays.following import COMPILE_FROM, Working
from refq.oracle.replays.hypotheses import Hypothesis, filled_in, misses, replay_under
from refq.oracle.replays.recording import Columns, Flags, Floats, Indices, Recording

# Hidden updates spoil far more than one in RARE of the values that they could reach.
RARE = 50
FEWEST_EXPOSED = 25
MOST_FOLLOWED = 30


def why_not_hidden(recording: Recording, right: Hypothesis) -> str | None:
    """Why hidden updates cannot account for the values that `right` misses, or None if they can."""
    steps, working = recording.steps, replay_under(recording, right).working
    by_step = np.argsort(recording.written_by, kind="stable")
    t, wrong = recording.written_by[by_step], misses(recording, right)[by_step]
    if not wrong.any() or _may_lack_rows(steps, t[wrong][0]):
        return None
    # Hidden updates need not show in an entry that has settled, or in a max that has not moved.
    moves = np.abs(working.new - working.old) > 3 * working.tolerance
    first_best = right.start_of(recording).max(axis=1)[steps.next_state]
    exposed = (t >= 0) & (moves & ~steps.terminated & (working.future != first_best))[t]
    if (exposed & ~wrong).sum() >= FEWEST_EXPOSED:
        if kind := _common_kind(steps, t[wrong], t[exposed & ~wrong]):
            return f"Only steps that {kind} are wrong."
        is_stale = wrong.sum() > 2 and len(recording.logged) and _may_be_stale(recording, right)
        if _is_rare(wrong[exposed | wrong]) and not is_stale:
            return "Nearly all other values are right."
    if len(recording.logged) and _has_wrong_first_update(recording, right, working):
        return "A first update is wrong too, on entries that nothing can have changed."
    return None


def _may_lack_rows(steps: Columns, t: int) -> bool:
    """Whether step t reads a state in which the rows once broke off, in a log that seems thinned.

    It seems so if most rows break off, or if none ends an episode.
    """
    gaps = steps.next_state[:t][steps.abandoned[:t]]
    is_thinned = steps.abandoned.mean() > 0.5 or not (steps.terminated | steps.truncated).any()
    return bool(is_thinned and (steps.state[t] in gaps or steps.next_state[t] in gaps))


def _fresh(steps: Columns) -> Flags:
    """The steps that read only entries which no step can have visited before."""
    first_acted = np.full(max(steps.state.max(), steps.next_state.max()) + 1, len(steps.state))
    clock = np.arange(len(steps.state))
    np.minimum.at(first_acted, steps.state, clock)
    # After a row that the next does not follow on from, any number may be missing.
    is_complete = np.cumsum(steps.abandoned) == 0
    leads_on = steps.terminated | (first_acted[steps.next_state] > clock)
    fresh: Flags = is_complete & (steps.visits == 1) & leads_on
    return fresh


def _common_kind(steps: Columns, wrong: Indices, right: Indices) -> str | None:
    """What all wrong steps have in common, if enough right ones do not."""
    reward = steps.reward[wrong[0]]
    kinds = {
        "terminate": steps.terminated,
        "are truncated": steps.truncated,
        "end an episode": steps.terminated | steps.truncated,
        "have this reward": steps.reward == reward,
    }
    for kind, among in kinds.items():
        others = ~among[right]
        # A kind that most steps have, such as the usual reward, says nothing.
        is_telling = among.mean() < 0.5 and others.sum() >= FEWEST_EXPOSED
        if is_telling and (among[wrong] & (wrong >= 0)).all():
            return kind
    return None


def _is_rare(wrong: Flags) -> bool:
    """Both in all and right after the first, as a learner may plan only early on."""
    nearby = wrong[wrong.argmax() :][: 2 * RARE]
    return all(part.sum() <= 1 + len(part) // RARE for part in (wrong, nearby))


def _has_wrong_first_update(recording: Recording, right: Hypothesis, working: Working) -> bool:
    filled = filled_in(recording, right)
    steps, (old, _, new, tolerance) = filled.steps, working
    # The update may be put off, or repeated up to its target, or always be halved by a mean.
    moved = np.flatnonzero(_fresh(steps) & (np.abs(steps.value - old) > tolerance))
    share = ((steps.value - old) / (new - old))[moved]
    room = (tolerance / np.abs(new - old))[moved]
    usual = np.minimum(1, (share - room).max(initial=0))
    whole = 1 / np.minimum(1, steps.alpha[moved])
    for t in moved[(share + room < usual) | (share - room > whole)][:MOST_FOLLOWED]:
        least, most = old[t] + steps.alpha[t] * (_returns(filled, t, right["gamma"]) - old[t])
        if not least - tolerance[t] <= steps.value[t] <= most + tolerance[t]:
            return True
    return False


def _returns(recording: Recording, t: int, gamma: float) -> Floats:
    """The least and the most that a return over any number of steps from step t can be."""
    steps = recording.steps
    stop = np.searchsorted(steps.episode, steps.episode[t], side="right")
    past, ahead = steps.rows(slice(stop)), steps.rows(slice(t, stop))
    is_repeated = ((ahead.state == steps.state[t]) & (ahead.action == steps.action[t])).sum() > 1
    if is_repeated or not (ahead.terminated[-1] or ahead.truncated[-1]):
        return np.array([-np.inf, np.inf])
    least, most = recording.start.min(axis=1), recording.start.max(axis=1)
    np.minimum.at(least, past.state, past.value)
    np.maximum.at(most, past.state, past.value)
    weight = gamma ** np.arange(stop - t)
    rest = gamma * weight * ~ahead.terminated * np.array([least, most])[:, ahead.next_state]
    returns = np.cumsum(weight * ahead.reward) + rest
    return np.array([returns.min(), returns.max()])


def _may_be_stale(recording: Recording, right: Hypothesis) -> bool:
    """Whether each early update could have read values that its entries have held at some time.

    A second table, a copied table and an average over actions all give only such values.
    """
    filled = filled_in(recording, right)
    least, most = filled.start.copy(), filled.start.copy()
    c = filled.steps.rows(slice(4 * COMPILE_FROM))
    rows = zip(
        c.state, c.action, c.reward, c.next_state, c.terminated, c.alpha, c.value, strict=True
    )
    for t, (state, action, reward, after, ended, alpha, value) in enumerate(rows):
        weight = 0.0 if ended or not filled.legal[after].any() else right["gamma"]
        low = (1 - alpha) * least[state, action] + alpha * (reward + weight * least[after].min())
        high = (1 - alpha) * most[state, action] + alpha * (reward + weight * most[after].max())
        room = 4 * c.value_error[t] + c.slack[t] + 1e-5 * (abs(low) + abs(high) + abs(reward))
        if value < low - room or value > high + room:
            return False
        least[state, action] = min(least[state, action], value)
        most[state, action] = max(most[state, action], value)
    return True
