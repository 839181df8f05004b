"""All that the engine knows of the world outside a run."""

from collections.abc import Callable
from typing import Protocol

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event


class Outside(Protocol):
    """Answers a run's calls: `services.dispatch.Services` here, or a stand-in that sends them elsewhere."""

    def prepare(self, call: Call) -> None:
        """Fill in what the node left open, `idempotent` above all. Quick, and with no effect. May raise Failure."""

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        """Make the call, with its timeout, retries and cache. A failure is an answer too."""
