"""Where the store keeps what belongs to a run's conversation.

An address stands for one conversation of one graph, or for the private memory of a run that has no conversation.
Recorded requests never hold it, so they are the same in every run and on every machine.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from dataclasses import replace

from stepwire.engine.calls import Answer, Call, Outside
from stepwire.engine.events import Event
from stepwire.engine.spec import RunSpec
from stepwire.values import digest
from stepwire.values.requests import CallKind

PRIVATE_SECONDS = 30 * 86_400
"""How long a private memory lasts. Its run may wait for a person, or fail and be resumed."""


def space_in(address: str, collection: str | None) -> str:
    """The name of a space of long-term memory. It begins with the address, so that a deletion finds them all."""
    return f"{address}/{digest(collection)}"


def addressed(outside: Outside, spec: RunSpec) -> Outside:
    """`outside`, with the run's address added to each request to memory."""
    return Addressed(outside, address) if (address := spec.memory_address) else outside


class Addressed:
    def __init__(self, outside: Outside, address: str) -> None:
        self.outside, self._address = outside, address

    def prepare(self, call: Call) -> None:
        self.outside.prepare(call)

    def perform(self, call: Call, emit: Callable[[Event], None]) -> Coroutine[object, object, Answer]:
        if call.kind == CallKind.MEMORY and call.request["scope"] == "conversation":
            call = replace(call, request=call.request | {"address": self._address})
        return self.outside.perform(call, emit)
