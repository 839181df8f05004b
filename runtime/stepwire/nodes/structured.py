"""Sending a model's answer back when it does not fit its schema."""

from __future__ import annotations

from collections.abc import Callable

from stepwire.errors import Failure
from stepwire.graph.context import Context
from stepwire.values import Json

CORRECTIONS = 2
SCHEMA_PACKAGES = ("json-repair", "jsonschema", "referencing")


def correction(text: str, failure: Failure) -> list[Json]:
    """The messages that send a bad answer back."""
    request = f"{failure.message}\nAnswer again, with JSON alone that fits the schema."
    return [{"role": "assistant", "content": text or "(nothing)"}, {"role": "user", "content": request}]


async def structured_reply(context: Context, request: Json, read: Callable[[str], Json]) -> Json:
    """Make a `model` call, and give what `read` makes of the reply."""
    left = CORRECTIONS
    while True:
        text = (await context.call("model", request))["text"]
        try:
            return read(text)
        except Failure as failure:
            if not left:
                raise
            left -= 1
            request = request | {"messages": [*request["messages"], *correction(text, failure)]}
