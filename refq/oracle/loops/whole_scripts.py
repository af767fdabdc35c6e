"""A script that trains at its top level, as a function that can be checked."""

import ast
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch


def script_as_function(path: Path, name: str) -> Callable[[], Any] | None:
    """A function that runs the file and returns the variable of that name.

    None unless the file assigns the name, and to something other than a function.
    """
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except (OSError, SyntaxError, ValueError):
        return None
    if not _assigns_data(tree, name.partition(".")[0]):
        return None
    code = compile(tree, str(path), "exec")

    def train() -> Any:
        variables: dict[str, Any] = {"__name__": "__main__", "__file__": str(path)}
        # Scripts end by showing plots, or the agent at a pace for people.
        with (
            patch.dict(os.environ, MPLBACKEND="agg"),
            patch("time.sleep"),
            patch.multiple(sys, argv=[str(path)], path=[str(path.parent), *sys.path]),
            patch.object(sys, "dont_write_bytecode", True),
        ):
            exec(code, variables)
        first, *attributes = name.split(".")
        table = variables[first]
        for attribute in attributes:
            table = getattr(table, attribute)
        return table

    train.__name__ = path.stem
    return train


def _assigns_data(tree: ast.Module, name: str) -> bool:
    """Whether a statement outside every function and class assigns the name."""
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name:
            return True
        makes_function = isinstance(node, ast.Assign) and ast.unparse(node.value).startswith(
            ("lambda", "partial(", "functools.partial(")
        )
        if not makes_function and not isinstance(node, ast.FunctionDef | ast.ClassDef):
            waiting += ast.iter_child_nodes(node)
    return False
