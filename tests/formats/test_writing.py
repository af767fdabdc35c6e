import csv
import dataclasses
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import refq
from refq import MDP, Log, RefqError, Step
from refq.formats.logs import read_log, write_log
from refq.formats.tables import read_table, write_table
from refq.formats.writing import atomic


def test_a_failed_write_leaves_the_old_file_and_nothing_else(file, tmp_path):
    path = file("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_write_keeps_the_permissions_and_a_link(file, tmp_path):
    path, link = file("old"), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic(link) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("none/m.json", "no folder"), ("m.xlsx", "must end in"), ("folder.json", "not a regular")],
)
def test_a_path_that_cannot_be_written(tmp_path, name, message):
    (tmp_path / "folder.json").mkdir()
    with pytest.raises(RefqError, match=message):
        refq.save(refq.load("forest"), tmp_path / name)


@settings(max_examples=25)
@given(st.text("'=+-@;,|\"\t\n\r a1").map(str.strip).filter(re.compile(r"[^-1]").search))
@example("=1+1")
@example("'=a")
@example('a;"=1')
@example("a\t\t@b")
@example("1|1")
def test_a_label_stays_text_in_any_spreadsheet_and_comes_back(tmp_path_factory, label):
    folder = tmp_path_factory.mktemp("labels")
    mdp = MDP.from_transitions([(label, label, label, 1, 2.5)], 0.5, actions=[label, "b"])
    log = dataclasses.replace(
        Log.from_steps([Step(label, label, 2.5, label)]), actions=mdp.actions, legal=mdp.legal
    )
    for suffix in ".csv", ".tsv", ".jsonl":
        write_log(log, folder / f"log{suffix}")
        assert list(read_log(folder / f"log{suffix}")) == list(log)
    for suffix in ".csv", ".tsv":
        refq.save(mdp, folder / f"model{suffix}")
        assert refq.load(folder / f"model{suffix}").to_transitions() == mdp.to_transitions()
        write_table(folder / f"table{suffix}", [[2.5]], [label], [label])
        table = read_table(folder / f"table{suffix}")
        assert (table.states, table.actions, np.asarray(table)) == ([label], [label], 2.5)
    for pattern, delimiter in ("*.csv", ","), ("*.?sv", ";"), ("*.?sv", "\t"):
        for path in folder.glob(pattern):
            with path.open(newline="") as lines:
                cells = [cell for row in csv.reader(lines, delimiter=delimiter) for cell in row]
            assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_negative_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "q.csv", [[-2.5, -1e-9]], [-1], [(1, -2), "-a"])
    text = """state\\action,"(1, -2)",'-a\n-1,-2.5,-1e-09\n"""
    assert (tmp_path / "q.csv").read_text() == text


@pytest.mark.parametrize("label", ["", "#N/A", "a\0", "a" * 200_000], ids=range(4))
def test_a_label_that_could_not_be_read_back_is_not_written(file, label):
    path = file("old")
    with pytest.raises(RefqError, match=r"\.json"):
        refq.save(MDP.from_transitions([(label, 0, label, 1, 0)], 0.5), path)
    assert path.read_text() == "old"


def test_labels_that_text_would_merge_are_not_written(tmp_path):
    mdp = MDP.from_transitions([(1, "go", "1", 1, 0)], 0.5, states=[1, "1"])
    with pytest.raises(RefqError, match=r"\.json"):
        refq.save(mdp, tmp_path / "m.csv")


@pytest.mark.parametrize(
    "labels", [("a", " a"), ("1", "1.0"), ((1, 2), "[1, 2]"), ("é", "e\u0301")]
)
def test_labels_that_a_reader_would_merge_are_not_written_as_csv(tmp_path, labels):
    mdp = refq.MDP.from_transitions([(labels[0], 0, labels[1], 1, 1)], 0.5)
    with pytest.raises(refq.RefqError, match="same as another"):
        refq.save(mdp, tmp_path / "model.csv")
    assert not list(tmp_path.iterdir())


def test_a_label_that_csv_cannot_keep_is_named(tmp_path, caplog):
    mdp = refq.MDP.from_transitions([("a", 0, "b", 1, 1)], 0.5, states=["a", "lost", "b"])
    refq.save(mdp, tmp_path / "model.csv")
    assert "no transition has 'lost'" in caplog.text
