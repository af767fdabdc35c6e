"""What can be wrong with a single update."""

from refq.oracle.catalog.entry import conditional, fault, inconclusive, variant

TARGET = {
    "gamma-omitted": fault(
        "The next state's value is not discounted.",
        "The target is reward + gamma * max(q[next_state]). Look for a missing gamma.",
    ),
    "gamma-added": fault(
        "γ is added to the next state's value, not multiplied by it.",
        "Look for reward + gamma + max(...), with a + where * belongs.",
    ),
    "gamma-squared": fault(
        "The next state's value is discounted twice.",
        "Look for gamma ** 2, or a helper that discounts what its caller discounts again.",
    ),
    "gamma-on-reward": fault(
        "The reward is discounted as well as the next state's value.",
        "Look for gamma * (reward + max(...)). Only the max is discounted.",
    ),
    "gamma-misplaced": fault(
        "The reward is discounted in place of the next state's value.",
        "Look for gamma * reward + max(...).",
    ),
    "old-value-not-subtracted": fault(
        "The entry grows by α times the target, not by α times the error.",
        "Look for q += alpha * target. It should be q += alpha * (target - q).",
    ),
    "old-value-discounted": fault(
        "A misplaced bracket discounts the old value too.",
        "Look for reward + gamma * (max(...) - q). The bracket closes before - q.",
    ),
    "old-value-outside-bracket": fault(
        "A misplaced bracket subtracts the old value whole, not α times it.",
        "Look for q + alpha * target - q, or q = alpha * target.",
    ),
    "alpha-on-reward-only": fault(
        "A missing bracket applies α to the reward alone.",
        "Look for q + alpha * reward + gamma * max(...) - q.",
    ),
    "old-value-dropped": fault(
        "The entry is set to the correction, where the correction should be added to it.",
        "Look for q = alpha * (target - q), with = where += belongs.",
    ),
    "td-sign-reversed": fault(
        "The entry moves away from the target.",
        "Look for q += alpha * (q - target) or q -= alpha * (target - q).",
    ),
    "alpha-swapped": fault(
        "α and 1 − α have changed places.",
        "The old value has the weight 1 - alpha, and the target has the weight alpha.",
    ),
    "alpha-ignored": conditional(
        "The entry is set to the target. That is right only if the model is deterministic.",
        "This is Mitchell's rule. With random rewards or successors, move only by alpha.",
    ),
    "alpha-scaled": fault(
        "The step size is not the α that was given.",
        "Look for a constant of your own in place of alpha, or a factor such as the 1/2 or 2 "
        "of a squared loss.",
    ),
    "gamma-scaled": fault(
        "The discount is not the γ that was given.",
        "Look for a constant of your own in place of gamma, or a factor beside it.",
    ),
    "alpha-fixed": conditional(
        "The code has a step size of its own. It is right if the inferred one is what you meant.",
        "Use step.alpha, or declare yours with the option alpha.",
    ),
    "gamma-fixed": conditional(
        "The code has a discount of its own. It is right if the inferred one is what you meant.",
        "Use step.gamma, or declare yours with the option gamma.",
    ),
    "argmax-as-value": fault(
        "The index of the best next action is used as its value.",
        "Look for argmax where max belongs.",
    ),
    "max-over-current-row": fault(
        "The max is taken in the current state, not the next one.",
        "Look for max(q[state]), or a state variable that is advanced too late.",
    ),
    "max-over-column": fault(
        "The max is taken over states, not over the next state's actions.",
        "Look for q[:, action] or a wrong axis.",
    ),
    "max-over-table": fault(
        "The max is taken over the whole table or batch.",
        "Look for q.max() with no row or axis.",
    ),
    "max-starts-at-zero": fault(
        "The next state's value is never below 0.",
        "Look for a running maximum that starts at 0. Start it at -inf or at the first entry.",
    ),
    "min-for-max": fault(
        "The worst next action is used, not the best.",
        "Look for min, or a comparison the wrong way round. For costs, negate the rewards.",
    ),
    "reward-clipped": fault(
        "Rewards are clipped to [−1, 1], which changes the problem that is solved.",
        "Look for clip on the reward. If that is meant, accept this finding.",
    ),
    "reward-sign-only": fault(
        "Only the sign of the reward is used, which changes the problem that is solved.",
        "Look for sign on the reward. If that is meant, accept this finding.",
    ),
}

EPISODE_ENDS = {
    "no-terminal-mask": conditional(
        "It bootstraps through termination. That is right only if every state in which an "
        "episode terminates is never acted in and has a row of zeros.",
        "When terminated is true the target is the reward alone. Taxi and Blackjack both end "
        "in states that are also live.",
    ),
    "truncation-as-termination": fault(
        "A step that hits a time limit is treated as the end of the task.",
        "Look for done = terminated or truncated in the target. Mask with terminated only.",
    ),
    "truncation-hides-termination": fault(
        "A step that both terminates and hits the time limit is bootstrapped.",
        "Look for done and not truncated. Mask with terminated, whatever truncated is.",
    ),
    "terminal-update-skipped": fault(
        "Nothing is learned from the step that terminates an episode.",
        "Look for a break or return before the update. The last reward counts too.",
    ),
    "truncated-update-skipped": fault(
        "Nothing is learned from the step that hits a time limit.",
        "Look for a break or return before the update.",
    ),
    "terminal-reward-dropped": fault(
        "The terminal mask removes the reward too.",
        "Look for (reward + gamma * max(...)) * (1 - terminated). Mask only the max.",
    ),
    "terminal-mask-inverted": fault(
        "It bootstraps when the episode has terminated, and only then.",
        "Look for terminated where not terminated or 1 - terminated belongs.",
    ),
    "terminal-row-zeroed": conditional(
        "The row of a state in which an episode terminates is set to 0. That is right only if "
        "such a state is never acted in.",
        "Look for q[next_state] = 0. Leave the row alone, and mask the target.",
    ),
    "infinity-times-zero": fault(
        "A mask is multiplied by an infinite entry, which gives NaN.",
        "Look for (1 - terminated) * max(...). Select with if or where in its place.",
    ),
}

ACTION_SETS = {
    "max-over-illegal-actions": fault(
        "The max includes actions that are not legal in the next state.",
        "Take the max over the next state's legal actions only. If your table always holds "
        "-inf in illegal cells, accept this finding.",
    ),
    "mask-of-wrong-state": fault(
        "The max is over the actions of the current state, not those of the next.",
        "Look for legal_actions(state) in the target.",
    ),
    "illegal-actions-worth-zero": fault(
        "Illegal actions count as 0 in the max, which beats any negative value.",
        "Look for q * mask, or get(action, 0) over all actions. Mask with -inf.",
    ),
    "max-over-tried-actions": conditional(
        "The max skips actions that have not been tried. That is right only once every action "
        "has been tried in every state.",
        "Look for max(q[next_state].values()) on rows that are filled on first use.",
    ),
}

STORAGE = {
    "first-update-dropped": fault(
        "The first visit to a pair creates its entry and learns nothing.",
        "Look for if key not in q: ... else: update. Create the entry, then update it.",
    ),
    "first-update-is-reward": fault(
        "The first visit to a pair stores the bare reward.",
        "Look for if old is None: q[key] = reward. Start from the initial value and update it.",
    ),
    "initial-value-ignored": fault(
        "An entry that was never written counts as 0, not as the initial value.",
        "Look for get(key, 0) or a default of 0 beside a different initial value.",
    ),
    "integer-table": fault(
        "Values are cut to whole numbers.",
        "Look for an integer dtype, as np.full(shape, 0) and np.zeros_like(ints) give.",
    ),
    "aliased-rows": fault(
        "All states share one row.",
        "Look for [[0] * n_actions] * n_states or dict.fromkeys(states, row).",
    ),
    "shared-table": conditional(
        "A new agent starts with what an earlier one learned. That is right only if it is meant.",
        "Look for a table that is a class attribute, a default argument or a global.",
    ),
    "wrong-cell-written": fault(
        "An entry other than that of the visited pair changes.",
        "Only q[state][action] may change. Check the indices on the left of the assignment.",
    ),
    "label-as-index": fault(
        "An action's position among the legal actions is confused with the action itself.",
        "Look for an argmax over the legal entries that is then used to index the whole row.",
    ),
    "write-before-read": fault(
        "The entry is changed before the target is read, which shows when s′ = s.",
        "Look for q *= 1 - alpha ahead of the max. Compute the target first.",
    ),
    "no-update": fault(
        "The table does not change.",
        "Look for an update made to a copy or a local variable, and not returned.",
        acceptable=False,
    ),
}

RELATIVES = {
    "sarsa": variant(
        "This is Sarsa: it bootstraps from the action taken next, not from the best one.",
        "Sarsa estimates the policy that made the data. If that is meant, check it as Sarsa.",
    ),
    "q-learning": variant(
        "This is Q-learning: it bootstraps from the best action, not from the one taken next.",
        "Sarsa's target uses q[next_state][next_action].",
    ),
    "expected-sarsa": variant(
        "This is Expected Sarsa: it bootstraps from the mean under an ε-greedy policy.",
        "It estimates that policy's values, which are Q* only at ε = 0.",
    ),
}

ANY_CODE = {
    "wrong-update": fault(
        "The result is wrong in a way that matches no known fault.",
        "Follow the arithmetic of this case through the code.",
        acceptable=False,
    ),
    "exception": fault(
        "The code raised an exception.",
        "Run it on this input. If it needs a table of one size, declare that size.",
        acceptable=False,
    ),
    "not-finite": fault(
        "The result is NaN or infinite.",
        "Look for a division by zero, an overflow, or arithmetic on a masked entry.",
        acceptable=False,
    ),
    "wrong-shape": fault(
        "The result does not have the shape or type that was asked for.",
        "Look for swapped axes, broadcasting, or a missing return.",
        acceptable=False,
    ),
    "program-died": fault(
        "The program ended without answering.",
        "It should answer each line of its input with one line, until the input ends.",
        acceptable=False,
    ),
    "bad-reply": fault(
        "The program answered with something other than the new entry or the new table.",
        "Print only the answer to standard output, and all else to standard error.",
        acceptable=False,
    ),
    "too-few-digits": inconclusive(
        "The program prints too few digits for its answers to be judged.",
        "Print numbers with %.17g or its like.",
    ),
    "no-answer": fault(
        "The code did not answer within the time limit.",
        "Look for a loop that never ends, or output that is not flushed.",
        acceptable=False,
    ),
}
