"""What can be wrong with a training loop or its log, beyond a single update."""

from refq.oracle.catalog.entry import conditional, fault, inconclusive, variant

LOOPS = {
    "reward-from-wrong-step": fault(
        "Each update uses the reward of the step before.",
        "Look for a reward that is stored, or looked up by state, before env.step returns it.",
    ),
    "running-total-as-reward": fault(
        "The update uses the sum of the rewards so far, not this step's reward.",
        "Look for total_reward or reward += in the target.",
    ),
    "reward-scaled": fault(
        "Values settle at a multiple of the true ones, as if each reward were scaled.",
        "Look for a factor on the reward, or weights on the old value and the target that do not "
        "add up to 1. If the scaling is meant, accept this finding.",
    ),
    "reward-shifted": fault(
        "A constant is added to each reward, which changes the problem that is solved.",
        "Look for a bonus or a step cost in the update. If that is meant, accept this finding.",
    ),
    "reward-shaped": fault(
        "Some rewards are replaced or added to, which changes the problem that is solved.",
        "Look for an assignment to reward after env.step, such as a penalty for a hole or a "
        "time limit. If that is meant, accept this finding.",
    ),
    "reward-leaks": fault(
        "A step gains value from a reward that it cannot lead to.",
        "Look for traces, or a pending update, that a reset does not clear.",
        acceptable=False,
    ),
    "last-update-skipped": fault(
        "Nothing is learned from the last step of an episode.",
        "Look for if done: break ahead of the update.",
    ),
    "only-last-step-learned": fault(
        "Only the last step of each episode is learned from.",
        "Look for an update that is indented too little, or that stands under if done.",
    ),
    "old-value-of-next-state": fault(
        "The old value that is subtracted is that of the next state.",
        "Look for q[next_state][action] in the error, where q[state][action] belongs.",
    ),
    "bootstraps-across-reset": fault(
        "The last step of an episode bootstraps from the first state of the next.",
        "Look for a reset ahead of the update, as vector environments do on their own.",
    ),
    "state-not-advanced": fault(
        "Every update goes to the state in which the episode began.",
        "Look for a missing state = next_state.",
    ),
    "state-not-reset": fault(
        "An episode's first update goes to the state in which the one before ended.",
        "Look for an env.reset() whose result is dropped.",
    ),
    "step-after-end": fault(
        "The loop steps on after an episode has terminated.",
        "Leave the episode when terminated or truncated is true, and reset.",
    ),
    "invalid-action": fault(
        "The loop takes an action that the environment does not have.",
        "Look for a range that is one too long, or a value passed in place of its index.",
        acceptable=False,
    ),
    "sarsa-action-not-taken": fault(
        "It bootstraps from a next action that is neither the best nor the one then taken.",
        "Look for q[next_state][action], a max over too few actions or, in Sarsa, a missing "
        "action = next_action.",
    ),
    "wrong-initial-value": fault(
        "The table does not start at the declared value.",
        "Look at how the table is made, and at the default of each get.",
    ),
    "wrong-fixed-point": fault(
        "On a deterministic model it settles at values that no correct learner has.",
        "Compare the target with reward + gamma * max(q[next_state]).",
        acceptable=False,
    ),
    "gamma-undeclared": conditional(
        "It is right if the inferred discount is what was meant.",
        "An inferred γ would hide one that is squared or left out. Declare gamma.",
    ),
    "other-step-sizes": conditional(
        "The step sizes are not the declared ones. It is right if these are what was meant.",
        "Declare a formula such as 1/n, or leave alpha out to have it measured.",
    ),
    "wrong-at-live-ends": conditional(
        "It is right only if a state in which an episode terminates is never acted in.",
        "When terminated is true, the update should neither read nor write the next state's row.",
    ),
    "wrong-with-more-actions": conditional(
        "It is right only for one number of actions.",
        "Look for a number in place of env.action_space.n, or name your environment with like.",
    ),
    "wrong-on-special-values": conditional(
        "It is right except in the first state, or on round or tiny rewards.",
        "Look for a test such as reward == 1 or if next_state, or for a threshold.",
    ),
    "wrong-on-low-values": conditional(
        "It is right only while values stay above some negative number.",
        "Look for a number such as -999 that starts a max or masks an action. Use -inf.",
    ),
    "step-size-depends-on-ending": conditional(
        "α jumps on an episode's last step, which is right only if such steps are deterministic.",
        "Look for q = reward when done. That step too should move q by α times the error.",
    ),
    "actions-differ-by-state": conditional(
        "It is right if the actions that the log never takes in a state are illegal there.",
        "Log the legal actions in a column next_actions.",
    ),
    "double-q": variant(
        "This looks like Double Q-learning: each step updates one of two tables.",
        "Check the update of each table on its own, as a function.",
    ),
    "target-table": variant(
        "It bootstraps from an earlier copy of the table, as DQN does.",
        "That converges too, if the copy is refreshed. Refresh it every step to check the rest.",
    ),
    "traces": variant(
        "A reward reaches earlier steps of its episode at once, as with eligibility traces, "
        "n-step returns or updates in reverse order.",
        "Set λ = 0 or n = 1 to have each update checked.",
    ),
    "replay": variant(
        "It learns from earlier steps again, as with a replay buffer or Dyna's planning.",
        "Turn the replay off to have each update checked.",
    ),
    "unexplained": inconclusive(
        "No known rule reproduces the results, but a correct relative might give them.",
        "Check the update on its own, as a function, or log each update with its step size.",
    ),
    "too-little-exercised": inconclusive(
        "The results agree with Q-learning, but they would with wrong code too.",
        "Give it more steps, with rewards that are not 0, and print values in full.",
    ),
    "no-steps": inconclusive(
        "No step was recorded, so nothing was checked.",
        "The loop must step the environment that it is given, or one from gymnasium.make.",
    ),
    "cannot-be-probed": inconclusive(
        "The loop needs something that a probe does not have.",
        "Name its environment with like. It runs in an empty folder, so read files beforehand.",
    ),
    "step-budget-exceeded": inconclusive(
        "The loop did not finish within its budget.",
        "Look for a loop that waits for success, which a probe never grants. Otherwise give it "
        "fewer episodes, or raise max_steps or timeout.",
    ),
    "log-lacks-facts": inconclusive(
        "The log does not hold all that a verdict needs.",
        "Log each step's terminated flag, step size and new value, and give the initial values.",
    ),
}
