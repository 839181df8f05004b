"""A made-up delivery that fits a webhook's templates, to try it with."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Mapping

from stepwire.graph.model import StateKey
from stepwire.graph.triggers import Trigger
from stepwire.values import Json

_FIELD = r"""\.([^\W\d]\w*)\b(?!\()|\[\s*["']([^"']+)["']\s*\]"""
_BY_TYPE: dict[str, Json] = {"integer": 1, "number": 1.5, "boolean": True, "array": [], "object": {}}


def sample_of(name: str, trigger: Trigger, keys: Mapping[str, StateKey]) -> dict[str, Json]:
    """`name` is `body` or `headers`. It has each field that a template reads, with a value of the input's type."""
    sample: dict[str, Json] = {}
    for place, text, _ in trigger.sources():
        key = keys.get(str(place[1])) if place[0] == "inputs" and len(place) == 2 else None
        for (*outer, last), compared in _paths_in(text, name):
            holder = sample
            for field in outer:
                if not isinstance(holder.get(field), dict):
                    holder[field] = {}
                holder = holder[field]
            if compared is not None:  # So that the trigger's condition lets the sample through.
                holder[last] = compared
            else:
                holder.setdefault(last, _example(last, key))
    return sample


def sample_command(url: str, trigger: Trigger, keys: Mapping[str, StateKey]) -> str:
    """For a POSIX shell that has the secret in its variable."""
    assert trigger.webhook
    headers = [f"-H {shlex.quote(f'{name}: {value}')}" for name, value in sample_of("headers", trigger, {}).items()]
    body = shlex.quote(json.dumps(sample_of("body", trigger, keys), ensure_ascii=False))
    secret = f'-H "X-Webhook-Secret: $STEPWIRE_SECRET_{trigger.webhook.secret}"'
    return " ".join(["curl", shlex.quote(url), secret, *headers, "-d", body])


def _paths_in(text: str, name: str) -> Iterator[tuple[list[str], str | None]]:
    """Each with the text that it must be equal to, if any."""
    for found in re.finditer(rf"""(?<![\w.]){name}(?P<path>(?:{_FIELD})+)(?:\s*==\s*["'](?P<text>[^"']*))?""", text):
        yield [dotted or quoted for dotted, quoted in re.findall(_FIELD, found["path"])], found["text"]


def _example(field: str, key: StateKey | None) -> Json:
    if key and key.choices and key.value_type != "array":
        return key.choices[0]
    return _BY_TYPE.get(str(key and key.value_type), f"some {field}")
