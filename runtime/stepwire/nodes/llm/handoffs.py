"""Hand-offs: an agent passes a turn of the conversation to another, by leaving through a port.

Terms
-----
turn       The user's message and all that follows it, up to the answer. Several agents may work on one turn.
handover   The turn so far. It travels in the state, so it passes through any nodes between two agents, and needs no
           history. It is open until an agent answers.
receiver   An LLM node that takes up an open handover: one that the port is wired to, that shares the sender's history,
           or that has no prompt.
route      The port by which each agent last handed off. If a sticky agent had the turn, the answer keeps it, and the
           next message follows it without asking a model.

Invariants
----------
- A round is stored whole: the model's reply as it came, signed thoughts included, and a result for each of its calls.
  So the other calls of a round are made before its hand-off takes effect, and a second hand-off is told that it lost.
- Each message of a turn is added to a history once, by the first agent that records it.
- The user's message is sent once. A receiver's prompt that is made from the same values takes its place.

Example
-------
    desk    sends    user
            stores   user, call of transfer_to_billing, its result      and leaves by `billing`
    clerk   sends    user (as its own prompt words it), the call, its result
            stores   the answer
"""

from __future__ import annotations

from typing import NamedTuple

from stepwire.graph.plan import Plan
from stepwire.graph.templates import MISSING, Lookup, template
from stepwire.nodes.llm.prompt import Prompt
from stepwire.nodes.llm.settings import LlmSettings
from stepwire.prompting.chat_history import check_messages
from stepwire.values import Json, digest
from stepwire.values.handoffs import HANDOFFS, Handover, Route
from stepwire.values.messages import Message, files_of, message, role_of, text_of

MOST_IDLE_REPEATS = 2
"""How often an agent may make the same hand-off while nobody does any work."""


class Beginning(NamedTuple):
    """Where a step takes up its turn."""

    prompt: Prompt
    """Its `asked` is the turn so far, as it is sent."""
    said: list[Message]
    """The turn so far, as a history stores it."""
    stored: int
    """How many of those messages the node's history has already."""
    made_from: list[str]
    idle: list[list[str]]


def received(node: LlmSettings, lookup: Lookup) -> Handover | None:
    """The open handover, if the node is a receiver of it."""
    handovers = lookup(HANDOFFS)
    if not isinstance(handovers, list) or (handover := handovers[-1]) is None or node.for_each is not None:
        return None
    return handover if node.id in handover["to"] or node.history == handover["history"] or not node.prompt else None


def beginning(
    node: LlmSettings, prompt: Prompt, said: list[Message], handover: Handover | None, lookup: Lookup
) -> Beginning:
    """`prompt` and `said` are what the node would send and store if the turn began with it."""
    history = prompt.history
    if not (handover or node.handoffs or (history.turns and _is_handoff(history.turns[-1]))):
        return Beginning(prompt, said, 0, [], [])
    last_turn = history.turns[history.start_of_last(1) :]
    check_messages(last_turn, node.history or "")
    made_from = _made_from(node.prompt if node.message is None else node.message, lookup)
    if handover:
        turn, stored = _turn_so_far(handover["messages"], history.turns)
    else:  # In a subgraph, only the history shows that a hand-off came before.
        goes_on = not said or (last_turn[:1] == said and _is_handoff(last_turn[-1]))
        turn, stored = (last_turn, len(last_turn)) if goes_on else ([], 0)
    if not turn:
        return Beginning(prompt, said, 0, made_from, [])
    earlier = history._replace(turns=history.turns[: len(history.turns) - stored], stored=history.stored - stored)
    first_from, idle = (handover["made_from"], handover["idle"]) if handover else (made_from, [])
    own, own_from = "".join(map(text_of, prompt.asked)), set(_made_from(node.prompt, lookup))
    files = [file for one in prompt.asked for file in files_of(one) if file not in files_of(turn[0])]
    is_part = own in text_of(turn[0]) and own_from.issubset(first_from)
    if said == turn[:1] or (own and first_from and own_from.issuperset(first_from)):
        sent = [message("user", own or text_of(turn[0]), [*files_of(turn[0]), *files]), *turn[1:]]
    elif not own or is_part or any(one in turn for one in said):
        sent = [message("user", text_of(turn[0]), [*files_of(turn[0]), *files]), *turn[1:]] if files else turn
    else:
        sent, turn, idle = [*turn, *prompt.asked], [*turn, *said], []
    return Beginning(prompt._replace(history=earlier, asked=sent), turn, stored, first_from, idle)


def _turn_so_far(carried: list[Message], turns: list[Message]) -> tuple[list[Message], int]:
    """The turn, and how many of its messages end a history. Nothing, if a later turn has begun there."""
    if len(carried) > 1 and carried[-1] in turns:
        start = len(turns) - turns[::-1].index(carried[-1]) - len(carried)
        is_latest = all(role_of(one) != "user" for one in turns[start + len(carried) :])
        return (turns[max(start, 0) :], len(turns) - max(start, 0)) if is_latest else ([], 0)
    counts = range(min(len(carried), len(turns)), 0, -1)
    return carried, next((count for count in counts if turns[-count:] == carried[:count]), 0)


def _is_handoff(item: Json) -> bool:
    return isinstance(item, dict) and "handoff" in item


def _made_from(setting: str | None, lookup: Lookup) -> list[str]:
    names = sorted(parsed.names) if (parsed := template(setting or "")) else []
    return [digest([name, value]) for name in names if (value := lookup(name)) is not MISSING]


def route_so_far(node: LlmSettings, turns: list[Message], handover: Handover | None) -> tuple[Route, bool]:
    """The route, and whether this message is following it. `turns` are those of the node's whole history."""
    if handover:
        return handover["route"], handover["following"]
    answer = next((one for one in reversed(turns) if role_of(one) == "assistant"), None) if node.handoffs else None
    route = answer.get("route") if answer else None
    return (route, True) if isinstance(route, dict) else ({}, False)  # Users may write anything to a history.


def has_own_limit(plan: Plan, node: str) -> bool:
    """Whether the graph says how often a loop around the node may go round, or what follows when it has."""
    number = plan.number.get(node)
    heads = {head for head, loop in plan.loops.items() if number is not None and loop.members >> number & 1}
    back = (wire for head in heads for wire in plan.incoming[head] if wire.number in plan.rounds)
    return any(wire.max is not None or "limit" in plan.outgoing[wire.source] for wire in back)
