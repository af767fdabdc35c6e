"""Arguments of the form `file.py:name`, which name a user's code."""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from refq.errors import RefqError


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
