"""What a hand-off leaves behind in the state and in a chat history. `nodes.llm.handoffs` tells the whole story."""

from __future__ import annotations

from typing import TypeAlias

from typing_extensions import TypedDict

from stepwire.values.messages import Message, answered_call, message, text_of, tool_calls_of

HANDOFFS = "~hand-offs"
"""A state key that no template can name. Each hand-off appends a `Handover`, and the answer that ends them a None."""
_HANDED_OVER = "(The conversation was handed over.)"

Route: TypeAlias = dict[str, str]
"""By the id of an agent, the port by which it last handed the conversation off."""


class Handover(TypedDict):
    """A turn on its way from one agent to the next."""

    to: list[str]
    """The nodes that the port is wired to."""
    history: str | None
    """The key of the sender's history."""
    messages: list[Message]
    """The turn so far, from the user's message on, as a history stores it."""
    made_from: list[str]
    """A digest of each state value that went into the user's message."""
    idle: list[list[str]]
    """The node and port of each hand-off since an agent last used a tool, or the user last spoke."""
    route: Route
    sticky: bool
    """A sticky agent has had the turn, so its answer is to keep the route."""
    following: bool
    """No model chose this hand-off: the message follows the route of the turn before."""


def with_handoffs_closed(messages: list[Message], *, hide: bool) -> list[Message]:
    """A history as it is sent. Roles must alternate, so a hand-off that a user's message follows is given a reply.

    With `hide`, a round that only handed off is left out. A model that is offered no tools would try to answer it.
    """
    handoffs = {answered_call(one) for one in messages if "handoff" in one}
    if not handoffs:
        return messages
    sent: list[Message] = []
    unanswered, hidden = "", ""
    for one in messages:
        calls = [call["id"] for call in tool_calls_of(one)]
        if one["role"] != "tool":
            if unanswered and one["role"] == "user":
                sent.append(message("assistant", unanswered))
            hidden = calls[0] if hide and len(calls) == 1 and calls[0] in handoffs else ""
            unanswered = "" if handoffs.isdisjoint(calls) else (hidden and text_of(one)) or _HANDED_OVER
        if not hidden:
            sent.append(one)
    return sent
