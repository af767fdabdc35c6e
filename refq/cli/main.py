"""The `refq` command. Exit status: 0 fine, 1 a check failed, 2 bad input, 3 inconclusive."""

import io
import logging
import sys
from typing import Annotated

import typer

import refq
from refq.cli import (
    check_command,
    learn_command,
    schedule_command,
    solve_command,
    study_command,
    vectors_command,
    verify_command,
)
from refq.cli.printing import printable
from refq.errors import RefqError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Plain help: rich would double the time to print it.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("solve")(solve_command.command)
app.command("learn")(learn_command.command)
app.command("schedule")(schedule_command.command)
app.command("study")(study_command.command)
app.add_typer(check_command.app, name="check")
app.command("vectors")(vectors_command.command)
app.command("verify")(verify_command.command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"refq {refq.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A verified reference implementation of Q-learning, and an oracle for yours."""


class _Notices(logging.Handler):
    """Prints each notice once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(printable(message), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, notices = logging.getLogger("refq"), _Notices()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    try:
        app(arguments, prog_name="refq")
    except RefqError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(notices)
        logger.setLevel(level)
