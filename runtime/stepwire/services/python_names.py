"""The names in a piece of Python, whatever their scope."""

import ast
import builtins


def bound_names(tree: ast.AST) -> set[str]:
    """Those that it gives a value."""
    names: set[str] = set()
    for part in ast.walk(tree):
        if not isinstance(part, ast.keyword) and not isinstance(getattr(part, "ctx", None), ast.Load):
            names.update(getattr(part, field, "") for field in ("id", "arg", "name", "asname"))
    return names


def undefined_names(tree: ast.AST) -> set[str]:
    """Those that it reads, and that are neither its own nor built in."""
    read = {part.id for part in ast.walk(tree) if isinstance(part, ast.Name)}
    return read - bound_names(tree) - vars(builtins).keys()
