"""Graph files as plain documents: reading them, and writing them so that a small edit gives a small diff."""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn, TypeAlias

from stepwire.encoding import decoded
from stepwire.errors import Failure, GraphError, Problem, UsageError, other_format
from stepwire.home import write_atomically
from stepwire.values import MAX_NESTING, MAX_VALUE_BYTES, Json, brief, check_items, encoded

Document: TypeAlias = dict[str, Json]

FORMAT = 1
MAX_FILE_BYTES = 32_000_000
ONLY_DRAWN = ("layout", "annotations")
"""The parts of a graph that never affect a run."""
ONLY_DESCRIPTIVE = ("title", "notes", "todo")
"""The settings of a node that never affect a run."""
TEXT_SETTINGS = ("prompt", "system", "source", "notes", "description")

_WIDTH = 120
_ONE_ENTRY_A_LINE = ("state", "tools", "triggers", "nodes", "edges", "layout", "annotations")


def parse_json(data: bytes | str, place: str) -> Json:
    """JSON that a person wrote or saved. `place` names it in the UsageError for anything doubtful."""
    try:
        check_items(data)
        value = json.loads(data, object_pairs_hook=_without_repeats, parse_constant=_no_constant, parse_float=_finite)
        encoded(value)
    except json.JSONDecodeError as error:
        near = error.doc[error.pos : error.pos + 30].partition("\n")[0].strip()
        where = f"line {error.lineno}, column {error.colno}" + (f", at {near!r}" if near else "")
        raise UsageError(f"{place} is not valid JSON: {error.msg} ({where}).{_hint(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{place} is not UTF-8 text (line {line}).") from None
    except RecursionError:
        raise UsageError(f"{place} is nested more than {MAX_NESTING} levels deep.") from None
    except OverflowError as error:
        raise UsageError(f"{place}{_line_of(str(error), data)}: {error} is not a number that JSON can hold.") from None
    except (ValueError, Failure) as error:
        raise UsageError(f"{place}: {error}") from None
    return value


def read_bytes(path: Path | None, limit: int = MAX_FILE_BYTES) -> bytes:
    """None is standard input."""
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path or 'standard input'}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > limit:
        raise UsageError(f"{path or 'Standard input'} is larger than the limit of {limit:,} bytes.")
    return data


def source_path(folder: Path, setting: str) -> Path:
    """The file or folder that a setting names, in either system's spelling. Links are not followed."""
    return Path(os.path.normpath(folder / setting.replace("\\", "/")))


def watched_path(folder: Path, setting: str) -> Path:
    """As `source_path`, for a trigger's folder, which may also begin with ~."""
    # Path.expanduser raises for a name like ~draft.
    return source_path(folder, os.path.expanduser(setting.replace("\\", "/")))  # noqa: PTH111


def read_json(path: Path, limit: int = MAX_VALUE_BYTES) -> Json:
    return parse_json(decoded(read_bytes(path, limit), str(path)), str(path))


def read_versioned(path: Path, known: int) -> Json:
    """A JSON file that carries a `format`. One that is newer than `known` is refused."""
    data = read_json(path)
    if isinstance(data, dict) and type(found := data.get("format")) is int and found > known:
        raise UsageError(other_format(path, found, known))
    return data


def read_document(path: Path) -> Document:
    """A file of a format that this version knows. It may still be a graph that cannot run."""
    try:
        document = read_json(path, MAX_FILE_BYTES)
    except UsageError as error:
        raise GraphError([Problem("error", None, str(error))]) from None
    check_format(document, str(path))
    return dict(document)


def check_format(document: Json, place: str) -> None:
    found = document.get("format") if isinstance(document, dict) else None
    if type(found) is int and found == FORMAT:
        return
    if found is None:
        message = f'{place} is not a Stepwire graph: it should be an object with "format": {FORMAT}.'
    elif type(found) is int and found > FORMAT:
        message = f"{place} has format {found}, and this version reads format {FORMAT}. Upgrade Stepwire to open it."
    else:
        message = f'{place} has "format": {brief(found)}; it should be the number {FORMAT}.'
    raise GraphError([Problem("error", None, message)])


def document_text(document: Document) -> str:
    """An edge, a position or a line of a prompt to each line of text."""
    return _graph_text(document, "") + "\n"


def save_document(document: Document, path: Path) -> None:
    write_atomically(path, document_text(document).encode())


def _without_repeats(pairs: list[tuple[str, Json]]) -> Document:
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key '{key}' stands twice in the object that begins {brief(found)}. Keep one.")
    return found


def _no_constant(name: str) -> NoReturn:
    raise OverflowError(name)


def _line_of(number: str, data: bytes | str) -> str:
    text = data if isinstance(data, str) else data.decode(errors="replace")
    places = (found.start() for found in re.finditer(rf'"(?:[^"\\]|\\.)*+"|({re.escape(number)})', text) if found[1])
    line = text.count("\n", 0, next(places, 0)) + 1
    return f", line {line}" if "\n" in text.rstrip() else ""


def _finite(text: str) -> float:
    return number if abs(number := float(text)) != float("inf") else _no_constant(text)


def _hint(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 2]
    if not error.doc.strip():
        return " It is empty."
    if before == "," and after[:1] in ("]", "}"):
        return " Remove the comma before the bracket."
    if after in ("//", "/*"):
        return " JSON has no comments."
    if after[:1] in ("'", "“", "”", "‘", "’"):
        return ' Text goes in straight double quotes: ".'
    return " Write a backslash as \\\\." if "escape" in error.msg else ""


def _block(brackets: str, entries: list[str], indent: str) -> str:
    lines = ",\n".join(f"{indent}  {entry}" for entry in entries)
    return f"{brackets[0]}\n{lines}\n{indent}{brackets[1]}" if entries else brackets


def _inline(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _value_text(value: Json, indent: str, *, spread: bool = False) -> str:
    if not spread and (len(text := _inline(value)) + len(indent) <= _WIDTH - 20):
        return text
    deeper = indent + "  "
    if isinstance(value, dict):
        return _block("{}", [f"{_inline(key)}: {_value_text(item, deeper)}" for key, item in value.items()], indent)
    if isinstance(value, list):
        return _block("[]", [_value_text(item, deeper) for item in value], indent)
    return _inline(value)


def _setting_text(key: str, value: Json, indent: str) -> str:
    if key in TEXT_SETTINGS and isinstance(value, str) and "\n" in value:
        value = value.split("\n")
    if key == "graph" and isinstance(value, dict):
        return _graph_text(value, indent)
    return _value_text(value, indent, spread=key in TEXT_SETTINGS and isinstance(value, list))


def _node_text(node: Json, indent: str) -> str:
    if not isinstance(node, dict):
        return _inline(node)
    entries = [f"{_inline(key)}: {_setting_text(key, value, indent + '  ')}" for key, value in node.items()]
    line = "{" + ", ".join(entries) + "}"
    return line if "\n" not in line and len(line) + len(indent) < _WIDTH else _block("{}", entries, indent)


def _graph_text(document: Document, indent: str) -> str:
    deeper = indent + "  "
    entries = []
    for key, value in document.items():
        if key == "nodes" and isinstance(value, list):
            text = _block("[]", [_node_text(node, deeper + "  ") for node in value], deeper)
        elif key in _ONE_ENTRY_A_LINE:
            text = _value_text(value, deeper, spread=True)
        else:
            text = _setting_text(key, value, deeper)
        entries.append(f"{_inline(key)}: {text}")
    return _block("{}", entries, indent)
