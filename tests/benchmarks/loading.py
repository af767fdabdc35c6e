"""Time and peak memory of reading large files, each in a fresh process with its imports; and the
time of writing them.

python -m tests.benchmarks.loading [--rows 1000000] [CASE ...]
"""

import argparse
import logging
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import refq
from refq.formats.logs import write_log
from refq.formats.tables import write_table
from refq.model.experience import Log

LOAD = "import refq; refq.load({path!r}, 0.99)"
READ_LOG = "from refq.formats.logs import read_log; read_log({path!r})"
READ_TABLE = "from refq.formats.tables import read_table; read_table({path!r})"


def text(*parts):
    cells = [part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*cells, "")


def write_model(path, rows, *, labels=False, european=False, fractions=False, chain=False):
    """Four actions with five outcomes each, in shuffled rows, with no number written twice."""
    random = np.random.default_rng(0)
    actions, outcomes = (1, 1) if chain else (4, 5)
    n_states = rows // (actions * outcomes)
    state, action, _ = np.indices((n_states, actions, outcomes)).reshape(3, -1)
    if fractions:
        weights = random.integers(1, 10**9, (n_states * actions, outcomes))
        probability = text(weights.ravel(), "/", weights.sum(axis=1).repeat(outcomes))
    else:
        probability = text(random.dirichlet(np.ones(outcomes), n_states * actions).ravel())
    columns = {
        "state": state,
        "action": action,
        "next_state": random.integers(n_states, size=len(state)),
        "probability": probability,
        "reward": text(random.normal(size=len(state))),
    }
    if labels:
        for name, word in ("state", "Stock "), ("action", "order "), ("next_state", "Stock "):
            columns[name] = text(word, columns[name])
    if european:
        for name in "probability", "reward":
            columns[name] = pc.replace_substring(columns[name], ".", ",")
    options = pyarrow.csv.WriteOptions(delimiter=";" if european else ",", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns).take(random.permutation(len(state))), path, options)


def write_steps(path, rows):
    random = np.random.default_rng(0)
    state, next_state = random.integers(500, size=(2, rows))
    action, next_action = random.integers(6, size=(2, rows))
    reward, alpha, value = random.random((3, rows))
    ends, cut = random.random((2, rows)) < 0.01
    columns = state, action, reward, next_state, ends, cut, next_action, alpha, value
    timed(write_log, Log(range(500), range(6), *columns, gamma=0.99), path)


def write_values(path, rows, *, actions=4):
    timed(write_table, path, np.random.default_rng(0).normal(size=(rows // actions, actions)))


def save_garnet(path, rows):
    """No float repeats, and each is written as the fraction that it means."""
    timed(refq.save, refq.garnet(rows // 50, 10, 5, 0.99), path)


def save_grid(path, rows):
    side = round((rows / 12) ** 0.5)
    timed(refq.save, refq.gridworld(side, side, 0.99, slip=0.1), path)


def timed(write, *arguments):
    logging.disable(logging.WARNING)
    start = time.perf_counter()
    write(*arguments)
    print(f"{'':16} written in {time.perf_counter() - start:.2f} s:", flush=True)


CASES = {
    "numbered.csv": (write_model, {}, LOAD),
    "labelled.csv": (write_model, {"labels": True}, LOAD),
    "european.csv": (write_model, {"labels": True, "european": True}, LOAD),
    "fractions.csv": (write_model, {"fractions": True}, LOAD),
    "label-a-row.csv": (write_model, {"labels": True, "chain": True}, LOAD),
    "garnet.json": (save_garnet, {}, LOAD),
    "grid.json": (save_grid, {}, LOAD),
    "grid.csv": (save_grid, {}, LOAD),
    "log.csv": (write_steps, {}, READ_LOG),
    "log.jsonl": (write_steps, {}, READ_LOG),
    "table.csv": (write_values, {}, READ_TABLE),
    "wide-table.csv": (write_values, {"actions": 1000}, READ_TABLE),
    "table.json": (write_values, {}, READ_TABLE),
}


def measure(name, rows, folder):
    write, options, code = CASES[name]
    path = Path(folder, name)
    # A child starts with its parent's peak of memory, so the parent must stay small.
    writer = multiprocessing.Process(target=write, args=(str(path), rows), kwargs=options)
    writer.start()
    writer.join()
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", code.format(path=str(path))])
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu, size = usage.ru_utime + usage.ru_stime, path.stat().st_size
    print(f"{name:16} {size / 1e6:8.0f} {wall:7.2f} {cpu:7.2f} {peak / 1e9:8.2f}", flush=True)
    path.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=10**6, help="transitions, steps or entries")
    arguments = parser.parse_args()
    print(f"{arguments.rows:,} rows")
    print(f"{'file':16} {'MB':>8} {'wall s':>7} {'CPU s':>7} {'peak GB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases or CASES:
            measure(name, arguments.rows, folder)


if __name__ == "__main__":
    main()
