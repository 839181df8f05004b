"""A client's request for a run, as a front end hands it to the host."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from stepwire.engine.labels import Labels
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.retries import Attempt
from stepwire.values import Json, digest


class Sending(NamedTuple):
    """How a request is recognised if its client sends it again."""

    key: str | None = None
    """An idempotency key. It takes precedence."""
    attempt: Attempt | None = None

    @property
    def mark(self) -> str | None:
        """Stands for the request in a run's labels. None if a repeat of it could not be recognised."""
        if self.key is not None:
            return digest(self.key)[:16]
        return self.attempt.fingerprint if self.attempt else None

    @property
    def may_be_a_repeat(self) -> bool:
        return self.key is not None or bool(self.attempt and self.attempt.number)


ONCE = Sending()


@dataclass
class Order:
    """What a client asks for."""

    graph: ServedGraph
    inputs: dict[str, Json]
    """As the client sent them. Where a front end has read an upload itself, they hold a `File`."""
    conversation: str | None = None
    remembered: dict[str, Json] = field(default_factory=dict)
    sending: Sending = ONCE
    traceparent: str | None = None
    labels: Labels = field(default_factory=Labels)
    """For the run, such as the trigger that started it."""


def run_of_key(graph: ServedGraph, key: str) -> str:
    """An idempotency key decides its run's id, so the journal is all that a restarted server needs to know it again."""
    return digest([graph.mark, key])[:16]
