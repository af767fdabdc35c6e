"""What the `refq check` commands share: loading users' code, and ending with a report."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from shlex import join
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from refq.cli.printing import print_json, say
from refq.errors import RefqError

if TYPE_CHECKING:
    from refq.oracle.report import Report

Accept = Annotated[
    list[str] | None,
    typer.Option("--accept", metavar="NAME", help="Allow a finding. May be repeated."),
]
Algorithm = Annotated[
    str, typer.Option("--algorithm", metavar="q-learning|sarsa", help="What the code should be.")
]
Masks = Annotated[bool, typer.Option("--masks", help="Make some actions illegal.")]
FixedAlpha = Annotated[float | None, typer.Option("--alpha", help="Keep to this step size.")]
FixedGamma = Annotated[float | None, typer.Option("--gamma", help="Keep to this discount.")]
NStates = Annotated[int | None, typer.Option("--n-states", help="Keep to this many states.")]
NActions = Annotated[int | None, typer.Option("--n-actions", help="Keep to this many actions.")]
Precision = Annotated[
    str, typer.Option("--precision", metavar="float32|float64", help="The rounding to allow.")
]
Examples = Annotated[
    int, typer.Option("--examples", help="How many generated cases follow the fixed ones.")
]
Seed = Annotated[int, typer.Option("--seed", help="Another seed gives other cases.")]


def keywords(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's arguments as the keywords of its check, which have the same names."""
    left_out = (*others, "as_json")
    return {k: value for k, value in arguments.items() if k not in left_out and value is not None}


def locate(reference: str) -> tuple[Path, str]:
    """The file and the name in `file.py:name`."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name:
        raise RefqError(f"Name the code as file.py:name, not as {reference!r}.")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise RefqError(f"There is no file {file}.")
    return path, name


def load_code(reference: str) -> Callable[..., Any]:
    """The function or class named as `file.py:name` or `file.py:Class.method`."""
    path, name = locate(reference)
    module = _run_file(path)
    try:
        code: Callable[..., Any] = attrgetter(name)(module)
    except AttributeError:
        raise RefqError(f"{path.name} does not define {name!r}.") from None
    if not callable(code):
        raise RefqError(f"{name!r} in {path.name} is not a function.")
    return code


@cache
def _run_file(path: Path) -> ModuleType:
    """Import a file with its folder on the path, as `python file.py` has it."""
    from refq.oracle.guard import CRASHES, describe_crash

    # A file called random.py must not replace the real module.
    name = f"checked_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    # No __pycache__ is left beside the user's files.
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except CRASHES as error:
        raise RefqError(f"Importing {path.name} failed: {describe_crash(error)}") from error
    finally:
        sys.dont_write_bytecode = writes_none
    return module


def finish(report: Report, as_json: bool) -> NoReturn:
    """Print a report and exit: 0 if it is ok, 3 if it is inconclusive, and otherwise 1."""
    if sys.argv[1:2] == ["check"]:
        report = replace(report, reproduce=join(["refq", *sys.argv[1:]]))
    if as_json:
        print_json(report.to_dict())
    else:
        say(str(report))
    raise typer.Exit(0 if report.ok else 3 if report.verdict == "inconclusive" else 1)
