import functools
import os
import random

import gymnasium
import numpy as np
import pytest

from refq import RefqError, check_training
from tests.oracle.loops import correct_loops, zoo

# tests/benchmarks/loop_power.py runs the whole zoo. Here the slowest are left out, and of the
# further forms of a fault or a relative, which have a label, only these are kept.
SLOW = (
    *("blackjack", "tutorial, decaying", "alpha 1/(n+1)", "alpha halved late", "taxi by name"),
    *("optimistic, decaying", "junk in terminal rows", "hard-coded 500x6", "alpha by state"),
    *("random rows on first use", "junk in illegal cells", "counts returned too", "negative zero"),
    *("reward-leaks", "wrong-cell-written", "initial-value-ignored", "label-as-index"),
    *("momentum", "averaged iterates", "soft target table", "states as text"),
)
LABELLED = (
    *("wrong-update: after 5,000 steps", "wrong-update: next state in 16 bits"),
    *("wrong-update: values capped", "gamma-omitted: Dyna", "gamma-squared: decaying"),
    *("truncation-as-termination: own limit", "wrong-on-special-values: goal"),
    *("wrong-update: 0 taken for no best yet", "wrong-on-low-values: mask"),
)
ONLY_CONDITIONAL = (
    *("no-terminal-mask", "max-over-tried-actions", "wrong-on-low-values"),
    *("wrong-with-more-actions", "wrong-on-special-values", "step-size-depends-on-ending"),
)


def quick(loops):
    return [key for key in loops if key not in SLOW and (":" not in key or key in LABELLED)]


def names(report):
    return {found.name for found in report.findings}


@functools.cache
def checked(loop, **options):
    # A small budget shortens the long run, which takes most of a check's time.
    budget = 12_000 if "steps < 5000" in loop.source else 3000
    return check_training(loop.train, **{"gamma": 0.9, "max_steps": budget} | options)


@pytest.mark.parametrize("key", quick(zoo.CORRECT))
def test_correct_loops_conform(key):
    checked(zoo.CORRECT[key]).assert_ok()


@pytest.mark.parametrize("seed", [1, 2])
def test_other_seeds_raise_no_alarm(seed):
    checked(zoo.CORRECT["float32"], seed=seed).assert_ok()


@pytest.mark.parametrize("key", quick(zoo.FAULTY))
def test_faults_are_named(key):
    report, name = checked(zoo.FAULTY[key]), zoo.name_of(key)
    assert names(report) - zoo.RELATIVE_NAMES == {name}, report
    (found,) = (found for found in report.findings if found.name == name)
    assert found.verdict == ("conditional" if name in ONLY_CONDITIONAL else "fault")
    assert found.evidence


@pytest.mark.parametrize("pair", zoo.PAIRS[:2])
def test_two_faults_are_both_found(pair):
    assert names(checked(zoo.both(*pair))) == set(pair)


@pytest.mark.parametrize("key", quick(zoo.RELATIVES))
def test_relatives_get_their_name(key):
    report = checked(zoo.RELATIVES[key])
    assert (report.verdict, names(report)) == ("variant", {zoo.name_of(key)}), report


@pytest.mark.parametrize("key", quick(zoo.NAMELESS))
def test_nameless_relatives_are_inconclusive(key):
    assert checked(zoo.NAMELESS[key]).verdict == "inconclusive"


def test_a_loop_that_rounds_as_it_learns_does_not_conform():
    assert not checked(zoo.UNPROVED["rounds as it learns"]).ok


def test_skipped_updates_are_not_taken_for_a_second_table():
    assert names(checked(zoo.UNPROVED["skips every other update"])) == {"unexplained"}


def test_what_is_inferred():
    assert checked(zoo.CORRECT["optimistic"]).inferred == {
        "gamma": 0.9,
        "alpha": 0.2,
        "q0": 5.0,
        "precision": "float64",
    }
    assert checked(zoo.CORRECT["float32"]).inferred["precision"] == "float32"
    assert checked(zoo.CORRECT["rounded on return"]).inferred["precision"] == "rounded to 0.0001"
    assert checked(zoo.CORRECT["unseen optimistic default"]).inferred["q0"] == 2
    assert checked(zoo.CORRECT["alpha 1/n"]).inferred["alpha"].startswith("1, 0.5, 0.3333, 0.25")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("textbook", "squares are not summable"),
        ("alpha 1/n", "meets Robbins–Monro"),
        ("alpha by step", "global counter"),
        ("alpha freezes", "freezes learning"),
        ("alpha above 1", "outside (0, 1]"),
        ("alpha 1", "Mitchell"),
    ],
)
def test_notes_on_the_theorem(key, words):
    assert words in checked(zoo.CORRECT[key]).notes[0]


def test_a_note_when_exploration_dies():
    loop = zoo.CORRECT["greedy"].edited("range(60)", "range(1000)")
    assert any("Exploration dies" in note for note in checked(loop).notes)
    assert not any("Exploration" in note for note in checked(zoo.CORRECT["tutorial"]).notes)


def test_an_undeclared_gamma_is_conditional():
    report = checked(zoo.FAULTY["gamma-squared"], gamma=None)
    assert (report.verdict, report.inferred["gamma"]) == ("conditional", 0.81)


@pytest.mark.parametrize(
    ("key", "options", "found"),
    [
        ("textbook", {"alpha": 0.2, "q0": 0}, set()),
        ("textbook", {"max_steps": 3e3, "like": (16.0, 4)}, set()),
        ("textbook", {"alpha": 0.8}, {"alpha-swapped"}),
        ("textbook", {"alpha": 0.4}, {"alpha-scaled"}),
        ("textbook", {"q0": 1}, {"initial-value-ignored"}),
        ("textbook", {"algorithm": "sarsa"}, {"q-learning"}),
        ("alpha 1/n", {"alpha": "1/n"}, set()),
        ("alpha 1/n", {"alpha": "1/(n+1)"}, {"other-step-sizes"}),
    ],
)
def test_declarations_are_compared(key, options, found):
    assert names(checked(zoo.CORRECT[key], **options)) == found


def test_accepted_findings_do_not_count():
    assert checked(zoo.FAULTY["no-terminal-mask"], accept=("no-terminal-mask",)).ok
    assert checked(zoo.RELATIVES["sarsa"], algorithm="sarsa").ok


def test_no_terminal_mask_is_a_fault_if_terminal_rows_are_not_zero():
    report = checked(zoo.FAULTY["no-terminal-mask"].edited(*zoo.OPTIMISTIC))
    assert (report.verdict, names(report)) == ("fault", {"no-terminal-mask"})


def test_ignoring_truncation_is_conditional():
    report = checked(zoo.textbook("done = terminated or truncated", "done = terminated"))
    assert (report.verdict, names(report)) == ("conditional", {"step-after-end"})


def test_the_case_in_a_report_is_true_arithmetic():
    (found,) = checked(zoo.FAULTY["truncation-as-termination"]).findings
    q = np.zeros((300, 4))
    for step in found.case["steps"]:
        future = 0 if step["terminated"] else 0.9 * q[step["next_state"]].max()
        pair = step["state"], step["action"]
        q[pair] += 0.2 * (step["reward"] + future - q[pair])
    assert q[found.case["state"], found.case["action"]] == pytest.approx(found.case["expected"])
    assert found.case["got"] != pytest.approx(found.case["expected"])
    assert found.case["steps"][-1]["truncated"] and len(found.case["steps"]) <= 6


def test_what_was_not_exercised_is_said():
    assert any("large values" in x for x in checked(zoo.CORRECT["boltzmann"]).not_exercised)
    assert any(
        "time limit" in x for x in checked(zoo.CORRECT["old API without time limits"]).not_exercised
    )
    assert "more than 4 actions" in checked(zoo.CORRECT["four actions throughout"]).not_exercised
    assert checked(zoo.CORRECT["with_masks"]).not_exercised == ()


@pytest.mark.parametrize(
    ("ending", "name"),
    [
        ("return Q.argmax(axis=1)", "wrong-shape"),
        ("return Q, steps / total", "exception"),
    ],
)
def test_what_a_correct_loop_does_after_learning_is_no_fault(ending, name):
    report = checked(zoo.textbook("return Q", ending))
    assert (report.verdict, names(report)) == ("inconclusive", {name})


def endless(env):
    while True:
        env.reset()
        env.step(0)


def hanging(env):
    while True:
        pass


KEPT = np.zeros((300, 4))


def keeps_its_table(env):
    for _ in range(20):
        state, _ = env.reset()
        KEPT[state, 0] += 0.5 * (env.step(0)[1] - KEPT[state, 0])
    return KEPT.copy()


@pytest.mark.parametrize(
    ("train", "name"),
    [
        (lambda env: np.zeros((300, 4)), "no-steps"),
        (endless, "step-budget-exceeded"),
        (hanging, "no-answer"),
        (keeps_its_table, "cannot-be-probed"),
        (lambda: gymnasium.make("CartPole-v1"), "cannot-be-probed"),
        (lambda env: env.unwrapped.desc, "cannot-be-probed"),
        (lambda env: exit(1), "exception"),
        (
            zoo.textbook("range(60)", "range(1)", *zoo.LIMITED, "(25)", "(1)").train,
            "too-little-exercised",
        ),
    ],
)
def test_loops_that_cannot_be_judged_do_not_pass(train, name):
    timeout = 0.3 if train is hanging else 60
    assert name in names(check_training(train, gamma=0.9, max_steps=5000, timeout=timeout))


def test_like_gives_a_named_environments_states_and_attributes():
    loop = zoo.textbook(
        "reward if terminated", "reward if env.unwrapped.desc.flat[next_state] in b'GH'"
    )
    report = checked(loop, like="FrozenLake-v1")
    assert (report.verdict, names(report)) == ("conditional", {"no-terminal-mask"})


def test_an_environment_in_a_global_variable_is_replaced_and_put_back():
    train = zoo.textbook("def textbook(env)", "def textbook()").train
    real = train.__globals__["env"] = gymnasium.make("CliffWalking-v1")
    check_training(train, gamma=0.9, max_steps=3000).assert_ok()
    assert train.__globals__["env"] is real


def test_a_check_repeats_and_leaves_nothing_behind(tmp_path, monkeypatch, capsys):
    def train(env):
        q = correct_loops.default_rows(env)[1]
        np.save("q.npy", q[0])
        print("saved")
        return {state: 2 * row for state, row in q.items()}

    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.npy").write_text("precious")
    before = random.getstate(), np.random.get_state()[1].tolist(), gymnasium.make, os.getcwd()
    first, second = (check_training(train, gamma=0.9, max_steps=3000) for _ in range(2))
    assert str(first) == str(second)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        gymnasium.make,
        os.getcwd(),
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
    assert capsys.readouterr().out == ""
    assert np.random.default_rng().random() != np.random.default_rng().random()


@pytest.mark.parametrize(
    ("train", "options"),
    [
        (3, {}),
        (lambda env, episodes: None, {}),
        *(
            (correct_loops.textbook, options)
            for options in (
                *({"gamma": 2}, {"gamma": float("nan")}, {"alpha": 0}, {"alpha": "1/x"}),
                *({"like": "Nowhere-v0"}, {"like": (2, 2)}, {"like": 16}, {"accept": ["typo"]}),
                *({"algorithm": "dqn"}, {"seed": 0.5}, {"max_steps": 0}, {"timeout": -1}),
                *({"seed": True}, {"timeout": float("nan")}, {"alpha": "1-1"}),
            )
        ),
    ],
)
def test_misuse_is_an_error(train, options):
    with pytest.raises(RefqError):
        check_training(train, **options)
