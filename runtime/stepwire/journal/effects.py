"""What a recorded run has done to the world outside it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from stepwire.engine.calls import Answer, Call, fingerprint
from stepwire.engine.events import CallStarted
from stepwire.engine.replay import Replay
from stepwire.engine.spec import RunSpec
from stepwire.values.requests import CallKind

_PRIVATE_CONVERSATION = "one-off:"
"""How the conversation that 0.2.0 made up for a row begins."""


class Effect(NamedTuple):
    """A side effect that a run had or may have had. It holds none of the user's text."""

    call: str
    """From `call_digest`."""
    certain: bool
    """False where the call timed out or never ended."""
    own: bool
    """False where the run took the answer from another, which made the call."""


def call_digest(call: Call | CallStarted) -> str:
    """The same for equal requests, whichever node makes them and however the tool's source has changed."""
    return fingerprint(call.kind, call.request, "")


def acting_calls(spec: RunSpec, replay: Replay) -> Iterator[tuple[Effect, Answer | None]]:
    """Each call that is not idempotent, unless it plainly failed or changed only the run's private memory."""
    for key, call in replay.calls.items():
        if call.idempotent:
            continue
        if call.kind == CallKind.MEMORY and call.request.get("scope") != "shared" and not names_conversation(spec):
            continue
        answer = replay.answers.get(key)
        if answer is None:
            yield Effect(call_digest(call), certain=False, own=True), None
        elif answer.error is None or answer.may_have_acted:
            yield Effect(call_digest(call), certain=answer.error is None, own=answer.source == "fresh"), answer


def names_conversation(spec: RunSpec) -> bool:
    return spec.conversation is not None and not spec.conversation.startswith(_PRIVATE_CONVERSATION)
