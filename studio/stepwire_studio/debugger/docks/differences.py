"""How Compare words the two sides of a difference.

Red and green are kept for what failed and what finished. What is merely old or new has two other colours.
"""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from stepwire.graph import join_wording
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.values import Json
from stepwire.values.messages import is_message, text_of
from stepwire_studio.debugger import wording
from stepwire_studio.forms.form import schema_of, title_of
from stepwire_studio.forms.simple import options_of
from stepwire_studio.richtext import Span, aside

if TYPE_CHECKING:
    from stepwire.journal.diff import Difference

Sides: TypeAlias = tuple[list[Span], list[Span]]

WASHES = "warning", "info"
"""Behind what only the earlier run has, and what only the later one has."""
_STATUSES = ("finished", "failed", "skipped", "cancelled", "stopped", "waiting", "running")
_CONTEXT, _LONGEST, _LARGEST = 120, 900, 200_000


def sides_of(difference: Difference) -> Sides:
    what, left, right = difference
    if what == "status" and left in _STATUSES and right in _STATUSES:
        return _status(left), _status(right)
    if left is None or right is None:
        shown = [Span(_text_of(difference), wash="danger" if what == "error" else WASHES[left is None])]
        return ([aside("none")], shown) if left is None else (shown, [aside("none")])
    left, right = (wording.pruned(side, _LARGEST)[0] for side in (left, right))
    if what == "request":
        left, right = _changed_messages(left, right)
    texts = difference._replace(left=left, right=right).texts()
    return marked(*texts, ("danger", "danger") if what == "error" else WASHES)


def setting_sides(difference: Difference, programs: tuple[Program, Program]) -> tuple[str, Sides]:
    """The title of a node's changed setting as its form has it, and both values. One that is not set is its default."""
    path, _, name = difference.what.rpartition(".")
    left, right = (_setting(program.around(path).node(path.rpartition("/")[2]), name) for program in programs)
    sides = sides_of(difference._replace(what="", left=left.value, right=right.value))
    for side, setting in zip(sides, (left, right), strict=True):
        if setting.value is None:
            side[:] = [aside("not set")]
        elif setting.is_default:
            side.append(aside(" (default)"))
    return right.title or left.title, sides


class _Setting(NamedTuple):
    title: str
    value: Json
    is_default: bool


def _setting(node: Node, name: str) -> _Setting:
    if (schema := schema_of(type(node))["properties"].get(name)) is None:  # The node has another type in this run.
        return _Setting("", None, True)
    given = node.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    value = given.get(name, schema.get("default"))
    if name == "needs":
        value = join_wording.CHOICES[value]
    elif isinstance(value, bool):
        value = "on" if value else "off"
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    elif value in schema.get("enum", ()):
        value = options_of([value])[0][1]
    return _Setting(title_of(name, schema), None if value == "" else value, name not in given)


def _status(status: str) -> list[Span]:
    return [Span(status, wording.look_of(status).color, strong=True)]


def _text_of(difference: Difference) -> str:
    """Of the one side that has a value."""
    from stepwire.journal.diff import readable

    value = difference.right if difference.left is None else difference.left
    return "".join(_words_from(readable(wording.pruned(value, _LONGEST)[0], quoted=value == ""), 0))


def _changed_messages(left: object, right: object) -> tuple[object, object]:
    """Of two requests to a model that differ in one message alone, that message's texts."""
    if isinstance(left, dict) and isinstance(right, dict) and left | {"messages": 0} == right | {"messages": 0}:
        one, other = left.get("messages", ()), right.get("messages", ())
        changed = [pair for pair in zip(one, other, strict=False) if pair[0] != pair[1] and all(map(is_message, pair))]
        if len(one) == len(other) and len(changed) == 1:
            before, after = map(text_of, changed[0])
            if before != after:
                return before, after
    return left, right


def _words_from(text: str, start: int) -> list[str]:
    """Words, spaces and single other characters, with an ellipsis wherever text is left out."""
    before, after = "…" if start else "", "…" if len(text) > start + _LONGEST else ""
    return re.findall(r"[A-Za-z0-9_À-ɏ]+|\s+|.", before + text[start : start + _LONGEST] + after, re.DOTALL)


def marked(left: str, right: str, washes: tuple[str, str] = WASHES) -> Sides:
    """Both texts from just before they differ, with the words that only one has washed in colour."""
    start = max(len(commonprefix([left, right])) - _CONTEXT, 0)  # noqa: RUF071
    if start and (gap := re.search(r"\s", left[start : start + _CONTEXT // 4])):
        start += gap.end()
    words = [_words_from(text, start) for text in (left, right)]
    sides: Sides = [], []
    matcher = SequenceMatcher(str.isspace, words[0], words[1], autojunk=False)
    for tag, *ends in matcher.get_opcodes():
        for side, wash in enumerate(washes):
            text = "".join(words[side][ends[2 * side] : ends[2 * side + 1]])
            sides[side].append(Span(text, wash="" if tag == "equal" and not text.isspace() else wash))
    return sides
