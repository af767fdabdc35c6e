"""`refq check training` and `refq check log`."""

from typing import Annotated

import typer

import refq
from refq.cli.checking import Accept, Algorithm, Seed, finish, load_code, locate
from refq.cli.options import Gamma, Json, Reading, open_log, open_table, reading_options

Alpha = Annotated[
    str | None, typer.Option("--alpha", help="The step size: a number, or a formula such as 1/n.")
]


def training(
    code: Annotated[str, typer.Argument(metavar="FILE.py:NAME")],
    gamma: Gamma = None,
    alpha: Alpha = None,
    q0: Annotated[str | None, typer.Option("--q0", help="The initial value.")] = None,
    algorithm: Algorithm = "q-learning",
    like: Annotated[
        str | None,
        typer.Option("--like", help="The size that the code assumes: a Gymnasium id, or 16x4."),
    ] = None,
    accept: Accept = None,
    seed: Seed = 0,
    max_steps: Annotated[int, typer.Option(help="The steps that one run may take.")] = 2_000_000,
    timeout: Annotated[float, typer.Option(help="The seconds that one run may take.")] = 60.0,
    as_json: Json = False,
) -> None:
    """Check a whole training loop.

    NAME is a function train(env) that returns its table, or the variable in which a script
    leaves its table.
    """
    from refq.oracle.loops.whole_scripts import script_as_function

    sizes = (like or "").split("x")
    report = refq.check_training(
        script_as_function(*locate(code)) or load_code(code),
        gamma,
        alpha,
        q0=q0,
        algorithm=algorithm,
        like=tuple(map(int, sizes)) if all(map(str.isdecimal, sizes)) else like,
        accept=accept or (),
        seed=seed,
        max_steps=max_steps,
        timeout=timeout,
    )
    finish(report, as_json)


@reading_options
def log(
    path: Annotated[str, typer.Argument(metavar="LOG", help="A CSV or JSON Lines file of steps.")],
    reading: Reading,
    table: Annotated[
        str | None, typer.Option("--table", metavar="FILE", help="The learner's final table.")
    ] = None,
    gamma: Gamma = None,
    alpha: Alpha = None,
    q0: Annotated[
        str | None, typer.Option("--q0", help="The initial value, or a file of them.")
    ] = None,
    algorithm: Algorithm = "q-learning",
    accept: Accept = None,
    as_json: Json = False,
) -> None:
    """Check recorded steps against the final table, or against their column `value`."""
    from dataclasses import replace
    from pathlib import Path

    report = refq.check_log(
        open_log(path, None, reading),
        None if table is None else open_table(table, None, reading),
        gamma=gamma,
        alpha=alpha,
        q0=open_table(q0, None, reading) if q0 and Path(q0).suffix[1:].isalpha() else q0,
        algorithm=algorithm,
        accept=accept or (),
    )
    finish(replace(report, subject=f"the log {path}"), as_json)
