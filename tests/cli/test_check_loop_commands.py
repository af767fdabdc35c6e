import json
import sys
from pathlib import Path

import numpy as np
import pytest

from refq.cli.main import main
from refq.formats.logs import write_log
from tests.oracle.logs.log_writers import TARGETS, logged_run

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "frozen_lake.py"

SCRIPT = """
import time
import gymnasium as gym
import numpy as np

env = gym.make("FrozenLake-v1", render_mode="human")
Q = np.zeros((16, 4))
for episode in range(50):
    s, done = env.reset()[0], False
    while not done:
        a = env.action_space.sample()
        s2, r, terminated, truncated, _ = env.step(a)
        Q[s, a] += 0.1 * (r + 0.9 * Q[s2].max() - Q[s, a])
        s, done = s2, terminated or truncated
env.render()
time.sleep(100)
np.save("q.npy", Q)
"""


@pytest.fixture
def check(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["check", *map(str, arguments)])
        return ending.value.code, *capsys.readouterr()

    return run


def test_the_examples_bug_is_found_and_its_fix_conforms(check):
    source = EXAMPLE.read_text().replace("EPISODES = 2000", "EPISODES = 100")
    Path("buggy.py").write_text(source)
    Path("fixed.py").write_text(source.replace("reward if done", "reward if terminated"))
    status, out, _ = check("training", "buggy.py:train", "--gamma", "0.99")
    assert status == 1 and "truncation-as-termination" in out
    assert check("training", "fixed.py:train", "--gamma", "0.99", "--like", "16x4")[0] == 0


def test_a_whole_script(check):
    Path("script.py").write_text(SCRIPT)
    status, out, _ = check("training", "script.py:Q", "--gamma", "0.9", "--json")
    assert (status, json.loads(out)["verdict"]) == (1, "conditional")
    assert (
        check("training", "script.py:Q", "--gamma", "0.9", "--accept", "no-terminal-mask")[0] == 0
    )
    assert [path.name for path in Path().iterdir()] == ["script.py"]


def test_logs(check):
    start = np.random.default_rng(0).random((12, 3))
    log, table = logged_run(start=start)
    write_log(log, "right.csv")
    np.save("q.npy", table)
    np.save("q0.npy", start)
    assert check("log", "right.csv", "--table", "q.npy", "--q0", "q0.npy", "--gamma", "0.9")[0] == 0
    assert check("log", "right.csv", "--gamma", "0.9")[0] == 3
    write_log(logged_run(target=TARGETS["gamma-omitted"])[0], "wrong.jsonl")
    status, out, _ = check("log", "wrong.jsonl", "--gamma", "0.9", "--q0", "0.0", "--json")
    assert (status, json.loads(out)["findings"][0]["name"]) == (1, "gamma-omitted")


@pytest.mark.parametrize(
    "arguments",
    [
        ("training", "missing.py:train"),
        ("training", f"{EXAMPLE}:nothing"),
        ("training", f"{EXAMPLE}:train", "--gamma", "high"),
        ("log", "missing.csv"),
    ],
)
def test_bad_input_exits_2(check, arguments):
    status, out, err = check(*arguments)
    assert (status, out) == (2, "") and err
