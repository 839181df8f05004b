"""Renders tool arguments so that a secret's place is known and its value is not."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from stepwire.errors import Failure
from stepwire.graph.templates import Lookup, render
from stepwire.graph.validation import SECRET
from stepwire.values import Json
from stepwire.values.requests import SecretPlace, ToolArguments

# No input or answer can hold this mark, so none can pose as a secret. It is replaced before anything is recorded.
_MARK = os.urandom(16).hex()
_MARKED = re.compile(f"{_MARK}<(\\w+)>")


def render_arguments(setting: dict[str, Json], lookup: Lookup) -> ToolArguments:
    places: list[SecretPlace] = []
    args = _render(setting, lookup, [], places)
    return {"args": args, "secrets": places} if places else {"args": args}


@lru_cache(maxsize=4096)
def _marked(source: str) -> str:
    return SECRET.sub(lambda found: f"{_MARK}<{found[1]}>", source)


def _render(setting: Json, lookup: Lookup, path: list[str | int], places: list[SecretPlace]) -> Json:
    if isinstance(setting, dict):
        return {key: _render(item, lookup, [*path, key], places) for key, item in setting.items()}
    if isinstance(setting, list):
        return [_render(item, lookup, [*path, index], places) for index, item in enumerate(setting)]
    if not isinstance(setting, str) or _marked(setting) == setting:
        return render(setting, lookup)
    try:
        text, *rest = _MARKED.split(render(_marked(setting), lookup))
    except Failure:
        render(SECRET.sub(r"[secret \1]", setting), lookup)  # The same failure, without the mark in its message.
        raise
    for name, following in zip(rest[::2], rest[1::2], strict=True):
        shown = f"{{{{ secrets.{name} }}}}"
        places.append((path, len(text), len(text) + len(shown), name))
        text += shown + following
    return text
