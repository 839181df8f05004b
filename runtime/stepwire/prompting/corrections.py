"""Sending a model's answer back when it does not fit its schema."""

from __future__ import annotations

from collections.abc import Callable

from stepwire.errors import Failure
from stepwire.graph.context import Context
from stepwire.values import Json
from stepwire.values.messages import Message, message
from stepwire.values.requests import CallKind, ModelRequest

CORRECTIONS = 2
SCHEMA_PACKAGES = ("jsonschema", "referencing")


def correction(text: str, failure: Failure) -> list[Message]:
    """The messages that send a bad answer back."""
    request = f"{failure.message}\nAnswer again, with JSON alone that fits the schema."
    return [message("assistant", text or "(nothing)"), message("user", request)]


async def structured_reply(context: Context, request: ModelRequest, read: Callable[[str], Json]) -> Json:
    """Make a `model` call, and give what `read` makes of the reply."""
    left = CORRECTIONS
    while True:
        text = (await context.call(CallKind.MODEL, request))["text"]
        try:
            return read(text)
        except Failure as failure:
            if not left:
                raise
            left -= 1
            request = {**request, "messages": [*request["messages"], *correction(text, failure)]}
