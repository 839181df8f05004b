"""Finding and rewriting the names that nodes read, without touching words that merely look the same.

Jinja's syntax tree says what a word is but not where it stands. So each occurrence is swapped for a marker of its
own, the text is parsed, and only the markers that turn up as references are rewritten.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias, get_args

from jinja2 import TemplateSyntaxError, nodes

from stepwire.errors import Failure
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import TEXT_SETTINGS
from stepwire.graph.settings import Settings
from stepwire.graph.templates import ENVIRONMENT, expression, template
from stepwire.values import Json
from stepwire.values.updates import EditError, joined_lines

Rewrite: TypeAlias = Callable[[str, str], str]
"""Takes a text and what it is: `value`, `arguments`, `expression`, or `key` for the bare name of a state key."""

_WORD = re.compile(r"[^\s!-/:-@\[-^`{-~]+")  # Whatever lies between spaces and ASCII punctuation.
_MARKER = re.compile(r"_ref(\d+)_")
_NEVER_TEMPLATES = ("id", "type", "title", "notes")


def rewrite_node(node: dict[str, Json], rewrite: Rewrite) -> dict[str, Json]:
    """Pass every text that can refer to the state through `rewrite`. What does not change stays the same object."""
    model = kind_of(node.get("type")).model
    if model is None:
        marks = {key: "key" if key == "output" else "value" for key in node if key not in _NEVER_TEMPLATES}
        return _rewrite_fields(node, marks, rewrite)
    marks = _marks(model)
    if node.get("type") == "memory" and node.get("op") in ("compact", "clear"):
        marks = marks | {"key": "key"}
    return _rewrite_fields(node, marks, rewrite)


def texts_of(node: dict[str, Json]) -> list[tuple[str, str]]:
    found = []

    def note(text: str, kind: str) -> str:
        found.append((text, kind))
        return text

    rewrite_node(node, note)
    return found


def names_in(text: str, kind: str) -> frozenset[str]:
    """The state keys that a text reads. One with bad syntax reads none."""
    if kind == "key":
        return frozenset([text])
    try:
        parsed = expression(text) if kind == "expression" else template(text)
    except Failure:
        return frozenset()
    return parsed.names if parsed else frozenset()


def tree_of(text: str, kind: str) -> nodes.Template:
    return ENVIRONMENT.parse("{{ " + text + " }}" if kind == "expression" else text)


def renaming(names: Mapping[str, str]) -> Rewrite:
    """Rename state keys, all at once. A new name may be a path such as `group.fetch`."""

    def rewrite(text: str, kind: str) -> str:
        if kind == "key":
            return names.get(text, text)
        if _holds_none(text, names):
            return text
        read = names_in(text, kind)
        found = {old: names[old] for old in read if old in names}
        if not found:
            return text
        local = {name.name for name in tree_of(text, kind).find_all(nodes.Name) if name.ctx != "load"} - found.keys()
        if taken := local.intersection(found.values()):
            raise EditError(f"A template already uses '{min(taken)}' for a variable of its own. Choose another name.")
        return _replace(text, kind, found, _variables)

    return rewrite


def lifting(holder: str, fields: Mapping[str, str]) -> Rewrite:
    """Turn `holder.field` into a plain name."""
    paths = {f"{holder}.{field}": name for field, name in fields.items()}
    return lambda text, kind: _replace(text, kind, paths, _variables) if holder in names_in(text, kind) else text


def renaming_mentions(ids: Mapping[str, str], holders: Collection[str]) -> Rewrite:
    """Rename nodes where they are data: in `error.node == 'fetch'`, and as fields of the results in `holders`."""

    def mentions(tree: nodes.Template) -> Iterator[object]:
        for access in tree.find_all((nodes.Getattr, nodes.Getitem)):
            holder, field = _access(access)
            if holder in holders:
                yield field
        for call in tree.find_all(nodes.Call):
            holder, method = _access(call.node)
            if holder in holders and method == "get":
                yield from (field.value for field in call.args[:1] if isinstance(field, nodes.Const))
        yield from _compared(tree, lambda side: _access(side) == ("error", "node"))
        yield from _compared(tree, lambda side: isinstance(side, nodes.Name) and side.name in holders)

    def rewrite(text: str, kind: str) -> str:
        if _holds_none(text, ids):
            return text
        read = names_in(text, kind)
        wanted = kind != "key" and ("error" in read or not read.isdisjoint(holders))
        return _replace(text, kind, ids, mentions) if wanted else text

    return rewrite


def renaming_value(key: str, old: str, new: str) -> Rewrite:
    """Rename a text where a key is compared with it, as in `review == 'long'`."""
    escaped = re.sub(r"""[\\'"]""", r"\\\g<0>", new)

    def constants(tree: nodes.Template) -> Iterator[object]:
        return _compared(tree, lambda side: isinstance(side, nodes.Name) and side.name == key)

    def rewrite(text: str, kind: str) -> str:
        wanted = kind != "key" and key in names_in(text, kind)
        return _replace(text, kind, {old: escaped}, constants) if wanted else text

    return rewrite


def _compared(tree: nodes.Template, is_subject: Callable[[nodes.Node], bool]) -> Iterator[object]:
    for comparison in tree.find_all(nodes.Compare):
        sides = [comparison.expr, *(operand.expr for operand in comparison.ops)]
        if any(map(is_subject, sides)):
            values = (item for side in sides for item in getattr(side, "items", [side]))
            yield from (value.value for value in values if isinstance(value, nodes.Const))


def _holds_none(text: str, names: Mapping[str, str]) -> bool:
    """Spares the parsing of nearly every template."""
    return names.keys().isdisjoint(_WORD.findall(text))


def _access(node: nodes.Node) -> tuple[str | None, object]:
    if isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name):
        return node.node.name, node.attr
    if isinstance(node, nodes.Getitem) and isinstance(node.node, nodes.Name) and isinstance(node.arg, nodes.Const):
        return node.node.name, node.arg.value
    return None, None


def _variables(tree: nodes.Template) -> Iterable[object]:
    return (name.name for name in tree.find_all(nodes.Name))


def _replace(text: str, kind: str, words: Mapping[str, str], pick: Callable[[nodes.Template], Iterable[object]]) -> str:
    present = [word for word in words if word in text]
    if not present:
        return text
    # The first alternative steps over a tag's name, since a node may well be called `set` or `call`.
    pattern = re.compile(r"\{%[-+]?\s*\w+|(?<!\w)(" + "|".join(map(re.escape, present)) + r")(?!\w)")
    marked = pattern.sub(lambda match: f"_ref{match.start()}_" if match[1] else match[0], text)
    try:
        picked = {int(found[1]) for word in pick(tree_of(marked, kind)) if (found := _MARKER.fullmatch(str(word)))}
    except TemplateSyntaxError:
        return text
    return pattern.sub(lambda match: words[match[1]] if match.start() in picked else match[0], text)


@cache
def _marks(model: type[Settings]) -> dict[str, Any]:
    """For each field that can refer to the state: what its texts are, or the marks of the models in its list."""
    found: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
        parts = [part for part in get_args(field.annotation) if isinstance(part, type) and issubclass(part, Settings)]
        if extra.get("x-template"):
            found[field.alias or name] = extra["x-template"]
        elif extra.get("x-editor") == "key":
            found[field.alias or name] = "key"
        elif parts:
            found[field.alias or name] = _marks(parts[0])
    return found


def _rewrite_fields(settings: dict[str, Json], marks: Mapping[str, Any], rewrite: Rewrite) -> dict[str, Json]:
    changes = {}
    for key, value in settings.items():
        if key not in marks:
            continue
        if key in TEXT_SETTINGS and isinstance(value, list):  # A block may span lines.
            new = rewrite(joined_lines(value), marks[key]).split("\n")
            new = value if new == joined_lines(value).split("\n") else new
        else:
            new = _rewrite_value(value, marks[key], rewrite)
        if new != value:
            changes[key] = new
    return settings | changes if changes else settings


def _rewrite_value(value: Any, mark: Any, rewrite: Rewrite) -> Any:
    if isinstance(value, list):
        return [_rewrite_value(item, mark, rewrite) for item in value]
    if isinstance(mark, dict):
        return _rewrite_fields(value, mark, rewrite) if isinstance(value, dict) else value
    if isinstance(value, dict):
        return {key: _rewrite_value(item, mark, rewrite) for key, item in value.items()}
    return rewrite(value, mark) if isinstance(value, str) else value
