"""The question that an agent asks before it calls a tool.

An approval is tied to its question, so the question holds every argument whole, with nothing hidden. That makes the
question the one record of what is approved, and a front end reads the call back from it.
"""

import json
from typing import NamedTuple

from stepwire.values import Json, as_text
from stepwire.values.invisible import revealed


class ProposedCall(NamedTuple):
    tool: str
    args: dict[str, Json]


def approval_prompt(tool: str, args: dict[str, Json]) -> str:
    return f"Allow {tool} with {revealed(as_text(args))}?"


def call_in_prompt(prompt: str) -> ProposedCall | None:
    """The reverse of `approval_prompt`. None for any other text."""
    tool, _, written = prompt.removeprefix("Allow ").removesuffix("?").partition(" with ")
    try:
        args = json.loads(written)
    except (ValueError, RecursionError):
        return None
    return ProposedCall(tool, args) if isinstance(args, dict) and approval_prompt(tool, args) == prompt else None
