"""Tables and logs in pandas are read by their labels."""

import numpy as np
import pandas as pd

import refq
from tests.oracle.zoo import solvers

MODEL = refq.MDP.from_transitions([(0, 0, 1, 1, 1), (1, 0, 2, 1, 4)], 0.5)
STEPS = pd.DataFrame(
    [(1, 0, 8, 2, True), (0, 1, 0, 1, False), (1, 0, 8, 2, True), (0, 1, 1, 1, False)],
    columns=["s", "a", "r", "next_state", "done"],
)


def test_state_values():
    refq.check_table(MODEL, pd.Series([0, 4, 3], index=[2, 1, 0])).assert_ok()
    assert refq.check_table(MODEL, pd.Series([3, 4, 0], index=[1, 0, 2])).verdict == "fault"


def test_a_log_and_its_table():
    table = pd.DataFrame([[0, 2.5], [6, 0], [0, 0]])
    options = {"gamma": 0.5, "alpha": 0.5, "q0": 0}
    refq.check_log(STEPS, table.iloc[::-1, ::-1], **options).assert_ok()
    mislabelled = refq.check_log(STEPS, table.set_axis([1, 0, 2]), **options)
    assert not mislabelled.ok
    assert "q[1, 0] should be 6, but the table has 0" in str(mislabelled)


def test_a_solvers_answers():
    def solver(mdp):
        q = pd.DataFrame(solvers.value_iteration(mdp))[::-1]
        return q, q.max(axis=1), q.idxmax(axis=1)

    refq.check_solver(solver).assert_ok()


def test_a_loop_that_adds_rows_as_it_meets_states():
    def train(env):
        rows = {}
        for _ in range(20):
            (state, _), done = env.reset(), False
            while not done:
                action = env.action_space.sample()
                after, reward, terminated, truncated, _ = env.step(action)
                row, ahead = (rows.setdefault(str(s), np.zeros(env.nA)) for s in (state, after))
                row[action] += 0.5 * (reward + 0.9 * ahead.max() * (not terminated) - row[action])
                state, done = after, terminated or truncated
        return pd.DataFrame.from_dict(rows, orient="index")

    refq.check_training(train, gamma=0.9, max_steps=3000).assert_ok()
