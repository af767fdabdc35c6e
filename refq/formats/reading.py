"""What all readers share: opening a file, naming it in messages, and JSON."""

from __future__ import annotations

import json
import logging
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from refq.errors import FormatError, LimitError, ModelError, shown
from refq.formats.limits import MAX_LINE, check_size
from refq.formats.writing import PathLike

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")

_SAVE_AGAIN = 'Save it again as UTF-8; a spreadsheet calls that "CSV UTF-8".'


def notice(path: PathLike, message: str) -> None:
    """Tell the user of a choice that was made in reading or writing a file."""
    logging.getLogger("refq").warning("%s: %s", path, message)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before an error from code that does not know of the file."""
    try:
        yield
    except (FormatError, LimitError, ModelError) as error:
        if not str(error).startswith(str(path)):
            error.args = (f"{path}: {error}",)
        raise


def choose_gamma(source: PathLike, given: Any, own: Any = None) -> Any:
    """The discount that was given, or else the source's own."""
    if given is None and own is None:
        raise ModelError(
            f"{source} has no discount of its own. Give one, such as --gamma 0.99 "
            "(gamma=0.99 in Python)."
        )
    return own if given is None else given


def check_readable(name: PathLike, suffixes: Sequence[str]) -> Path:
    """The path, if it is a regular file within the size limit and has one of the suffixes."""
    path = Path(os.path.expanduser(name))
    suffix = path.suffix.lower()
    if not os.path.exists(path):
        raise FormatError(f"{path}: there is no such file.")
    if not os.path.isfile(path):
        raise FormatError(f"{path} is not a regular file.")
    if suffix in _SPREADSHEETS:
        raise FormatError(f'{path}: refq does not read workbooks. Save the sheet as "CSV UTF-8".')
    if suffix not in suffixes:
        why = "Unpickling can run code, so refq never does it. " if suffix in _PICKLES else ""
        raise FormatError(f"{path}: {why}The name must end in {', '.join(suffixes)}.")
    if not os.access(path, os.R_OK):
        raise FormatError(f"{path}: there is no permission to read it.")
    if path.stat().st_size == 0:
        raise FormatError(f"{path} is empty.")
    check_size(path, path.stat().st_size, suffix)
    return path


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, which may start with a byte-order mark."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise FormatError(
            f"{path} is not UTF-8 text (it has the byte 0x{error.object[error.start]:02X}). "
            + _SAVE_AGAIN
        ) from error
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror}.") from error


def check_lines(path: Path) -> None:
    """Refuse a file that is not text, or that has a line past the limit."""
    with open_text(path) as file:
        run = 0
        while block := file.read(MAX_LINE):
            if "\0" in block:
                raise FormatError(f"{path} is not UTF-8 text (it has a zero byte). {_SAVE_AGAIN}")
            ends = [at for at in (block.find("\n"), block.find("\r")) if at >= 0]
            if run + min(ends, default=len(block)) > MAX_LINE:
                raise LimitError(f"{path}: a line is past the limit of {MAX_LINE:,} characters.")
            last_end = max(block.rfind("\n"), block.rfind("\r"))
            run = len(block) - last_end - 1 if ends else run + len(block)


def read_json(path: Path) -> Any:
    """The value in a JSON file."""
    with open_text(path) as file:
        return parse_json(file.read(), path)


def parse_json(text: str, path: Path, line: int | None = None) -> Any:
    """The value in the text of a JSON file, or of the given line of one."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise FormatError(
            f"{path}, line {line or error.lineno}: this is not JSON. "
            f"{error.msg}: {shown(text[error.pos : error.pos + 20])}, column {error.colno}."
        ) from error
    except (RecursionError, ValueError) as error:
        place = f"{path}, line {line}" if line else path
        if isinstance(error, RecursionError):
            raise LimitError(f"{place}: the JSON is nested too deeply.") from error
        raise FormatError(f"{place}: {str(error).partition(';')[0]}.") from error


def check_format(document: dict[str, Any], name: str, version: int) -> None:
    """Refuse a JSON object that is not in this version of one of refq's own formats."""
    if document.get("format") != name:
        raise FormatError(f'"format" must be "{name}", not {shown(document.get("format"))}.')
    if document.get("version") != version:
        raise FormatError(
            f'"version" is {shown(document.get("version"))}, and this refq reads {version}.'
        )


def _unique_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(items)
    if len(result) < len(items):
        repeated = Counter(key for key, _ in items).most_common(1)[0][0]
        raise ValueError(f"the key {shown(repeated)} appears twice in one object")
    return result


def _float_in_range(text: str) -> float:
    value = float(text)
    if math.isinf(value) or (value == 0 and text.lower().partition("e")[0].strip("-0.")):
        raise ValueError(f"the number {shown(text)} is outside the range of floats")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_float_in_range)
