"""The questions that ask a person to allow a call: an agent's approval, and the consent to a rerun's side effect.

An approval is tied to its question, so the question holds every argument whole, with nothing hidden. That makes the
question the one record of what is approved, and the call that a front end shows is read back from it.
"""

import json
from typing import NamedTuple

from stepwire.values import Json, as_text
from stepwire.values.invisible import revealed
from stepwire.values.requests import ProposedCall

YES_OR_NO = ["yes", "no"]


class Verdict(NamedTuple):
    """What came of an approval."""

    allowed: bool
    args: dict[str, Json]
    """What to make the call with: the arguments that the person saw, or those that they put in their place."""
    changed: bool = False
    reason: str = ""
    """Why the call was refused, if the person said."""

    @classmethod
    def of(cls, answer: Json, proposed: dict[str, Json]) -> "Verdict":
        if not isinstance(answer, dict):
            return cls(answer == "yes", proposed)
        return cls(answer["choice"] == "yes", answer.get("args", proposed), "args" in answer, answer.get("reason", ""))


def approval_prompt(tool: str, args: dict[str, Json]) -> str:
    return f"Allow {tool} with {revealed(as_text(args))}?"


def call_in_prompt(prompt: str) -> ProposedCall | None:
    """The reverse of `approval_prompt`. None for any other text."""
    tool, _, written = prompt.removeprefix("Allow ").removesuffix("?").partition(" with ")
    try:
        args = json.loads(written)
    except (ValueError, RecursionError):
        return None
    return (
        ProposedCall(tool=tool, args=args) if isinstance(args, dict) and approval_prompt(tool, args) == prompt else None
    )


def call_in_request(request: Json) -> ProposedCall | None:
    """A side effect that waits for consent, with everything in its request that decides what it does."""
    match request:
        case {"tool": str(tool), "args": dict(args), "fallbacks": {"tools": [*others]}}:
            return ProposedCall(tool=" or ".join([tool, *others]), args=args)
        case {"tool": str(tool), "args": dict(args)}:
            return ProposedCall(tool=tool, args=args)
        case {"op": str(operation), "scope": str()}:
            return ProposedCall(tool=operation, args={name: part for name, part in request.items() if name != "op"})
        case dict():
            return ProposedCall(tool="a service", args=request)
    return None
