"""Rewrites a code node's source as a Python function, with its comments and layout as they are."""

import ast
import re
from collections.abc import Collection

_INDENT = "    "


def as_function(source: str, name: str, parameters: Collection[str]) -> str:
    """The text of a module. Raises SyntaxError."""
    lines = re.split(r"\r\n|\r|\n", source.rstrip())
    tree = ast.parse("\n".join(lines))
    hoisted = [part for part in tree.body if _is_for_modules_only(part)]
    sharing = [part for part in ast.walk(tree) if isinstance(part, ast.Global)]
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        _replace(lines, last.lineno, last.col_offset, last.col_offset, "return ")
    for part in sorted([*hoisted, *sharing], key=lambda part: -part.col_offset):
        text = "pass" if part in tree.body else ast.unparse(part).replace("global", "nonlocal", 1)
        _replace(lines, part.lineno, part.col_offset, part.end_col_offset or 0, text)
    inside_text = _lines_inside_texts(tree)
    body = [line if not line or number in inside_text else _INDENT + line for number, line in enumerate(lines, 1)]
    # `nonlocal` needs the variable to exist in the function around it.
    shared = sorted({variable for part in sharing for variable in part.names}.difference(parameters))
    module = [
        *(f"{ast.unparse(part)}\n\n" for part in hoisted),
        f"{'async ' * _awaits(tree)}def {name}({', '.join(parameters)}):",
        *(f"{_INDENT}{variable}: object" for variable in shared),
        *(body if tree.body else [f"{_INDENT}pass"]),
    ]
    text = "\n".join(module) + "\n"
    ast.parse(text)  # An input may be named like a keyword.
    return text


def _is_for_modules_only(part: ast.stmt) -> bool:
    return isinstance(part, ast.ImportFrom) and (part.names[0].name == "*" or part.module == "__future__")


def _replace(lines: list[str], line: int, start: int, end: int, text: str) -> None:
    """The parser counts columns in bytes."""
    data = lines[line - 1].encode()
    lines[line - 1] = data[:start].decode() + text + data[end:].decode()


def _lines_inside_texts(tree: ast.Module) -> set[int]:
    """Indenting these would change a text."""
    texts = (part for part in ast.walk(tree) if isinstance(part, ast.Constant | ast.JoinedStr))
    return {line for text in texts for line in range(text.lineno + 1, (text.end_lineno or 0) + 1)}


def _awaits(part: ast.AST) -> bool:
    """Outside any function of its own."""
    if isinstance(part, ast.Await | ast.AsyncFor | ast.AsyncWith):
        return True
    return not isinstance(part, ast.AsyncFunctionDef) and any(map(_awaits, ast.iter_child_nodes(part)))
