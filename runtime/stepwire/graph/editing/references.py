"""Finding and rewriting the names that nodes read, without touching words that merely look the same.

Jinja's syntax tree says what a word is but not where it stands. So each occurrence is swapped for a marker of its
own, the text is parsed, and only the markers that turn up as references are rewritten.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeAlias

from jinja2 import TemplateSyntaxError, nodes

from stepwire.errors import Failure
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import ONLY_DESCRIPTIVE
from stepwire.graph.settings import TEMPLATE_KINDS
from stepwire.graph.templates import ENVIRONMENT, expression, template, texts_in
from stepwire.values import Json
from stepwire.values.updates import EditError, with_value

Rewrite: TypeAlias = Callable[[str, str], str]
"""Takes a text and what it is: `value`, `arguments`, `expression`, or `key` for the bare name of a state key."""

_WORD = re.compile(r"[^\s!-/:-@\[-^`{-~]+")  # Whatever lies between spaces and ASCII punctuation.
_MARKER = re.compile(r"_ref(\d+)_")
_NEVER_TEMPLATES = ("id", "type", *ONLY_DESCRIPTIVE)


def rewrite_node(node: dict[str, Json], rewrite: Rewrite) -> dict[str, Json]:
    """Pass every text that can refer to the state through `rewrite`. What does not change stays the same object."""
    model = kind_of(node.get("type")).model
    if model:
        return model.with_texts_changed(node, (*TEMPLATE_KINDS, "key"), rewrite)
    # Of a type that is not installed, any text may be a template.
    for path, text in texts_in({name: value for name, value in node.items() if name not in _NEVER_TEMPLATES}):
        node = with_value(node, path, rewrite(text, "key" if path == ("output",) else "value"))
    return node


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
