"""A study's output folder, from which it resumes.

`study.json` says which study the folder belongs to. `runs.sqlite` has a row for each finished run,
holding its array [measure, checkpoint] as little-endian doubles. The rest is derived from those.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from refq.errors import FormatError, RefqError, shown
from refq.formats.writing import PathLike, atomic
from refq.research.exports import SUFFIXES
from refq.research.fingerprints import fingerprint
from refq.research.statistics import Floats

FORMAT = 1
MANIFEST, RUNS = "study.json", "runs.sqlite"
RESULTS, SUMMARY = ("results.csv", "results.json", "errors.png"), "summary.csv"

# Rows name their study, so that two which claim a new folder at the same moment cannot mix.
_COLUMNS = "study, setting, run, numbers, PRIMARY KEY (study, setting, run)"


class Folder:
    """The finished runs of one study."""

    def __init__(self, path: Path, database: sqlite3.Connection, study: str) -> None:
        self.path, self._database, self._study = path, database, study

    def finished(self) -> Iterator[tuple[int, int, Floats]]:
        """The setting, the number and the flat measurements of each finished run."""
        query = "SELECT setting, run, numbers FROM runs WHERE study = ?"
        for setting, run, numbers in self._database.execute(query, [self._study]):
            yield setting, run, np.frombuffer(numbers, "<f8")

    def keep(self, setting: int, runs: Sequence[int], results: Floats) -> None:
        """Add runs, all or none. A study may be started twice, as its numbers agree."""
        numbers = (result.astype("<f8").tobytes() for result in results)
        rows = [(self._study, setting, run, blob) for run, blob in zip(runs, numbers, strict=True)]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", rows)


@contextlib.contextmanager
def open_folder(out: PathLike, identity: dict[str, Any]) -> Iterator[Folder]:
    """The folder of the study with this identity, made if need be."""
    path = Path(out).expanduser()
    _claim(path, {"format": FORMAT} | identity)
    try:
        with contextlib.closing(sqlite3.connect(path / RUNS, timeout=60)) as database:
            database.execute(f"CREATE TABLE IF NOT EXISTS runs ({_COLUMNS})")
            yield Folder(path, database, fingerprint(identity))
    except sqlite3.Error as error:
        raise FormatError(f"Cannot use {path / RUNS}: {error}.") from error


def _claim(path: Path, manifest: dict[str, Any]) -> None:
    if path.suffix.lower() in SUFFIXES and not path.is_dir():
        raise RefqError(f"The output is a folder, but {path} names a file. For one file, use save.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        if (path / MANIFEST).exists():
            _compare(path, json.loads((path / MANIFEST).read_bytes()), manifest)
            return
    except (OSError, ValueError) as error:
        raise FormatError(f"Cannot use {path} as a study's folder: {error}.") from error
    for name in (RUNS, SUMMARY, *RESULTS):
        if (path / name).exists():
            raise RefqError(f"{path} is not a study's folder, and its {name} would be overwritten.")
    with atomic(path / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest, indent=1), "utf-8")


def _compare(path: Path, old: Any, new: dict[str, Any]) -> None:
    found = old.get("format") if isinstance(old, dict) else None
    if found != FORMAT:
        raise FormatError(
            f"{path / MANIFEST} has the format {shown(found)}, and this refq reads format {FORMAT}."
        )
    for name, was, now in _differences("", old, new):
        raise RefqError(
            f"{path} holds another study: {name} was {was!s:.80}, and is now {now!s:.80}. "
            "Use the same settings to resume it, or choose another folder."
        )


def _differences(name: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from _differences(f"{name} {key}".strip(), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"the number of {name}", len(old), len(new)
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from _differences(f"{name}[{index}]", *pair)
    elif old != new:
        yield name, old, new
