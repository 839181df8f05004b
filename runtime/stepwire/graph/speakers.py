"""Which models' words are certain to be said in the chat, so that they can be shown as they are written.

Terms
-----
speaker   A node whose answer, once given, is sure to be said: nothing after it can review, replace or hold it back.
outlet    Where it is said: a reply node, or an end that gives the chat's output.
lead      The text in front of the answer in the outlet's message. It must be known when the speaker begins.

Example
-------
    start ─ draft ─ signed ─ done       signed = "Dear {{ name }}, {{ draft }} Yours, Sam"; done gives {{ signed }}

`draft` is a speaker, with the outlet `done` and the lead "Dear {{ name }}, ". With a Human or a tool node in between,
or a condition that may lead to another message, it would not be one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from stepwire.errors import Failure
from stepwire.graph.chat_binding import reply_output
from stepwire.graph.node import Node
from stepwire.graph.plan import Wire
from stepwire.graph.program import Program
from stepwire.graph.templates import template
from stepwire.values import Json

_INSERTION = re.compile(r"\{\{ *([\w.]+) *\}\}")
_ASSIGNMENT = re.compile(r"\{%[-+ ]*set\b")
_MOST_WAYS = 1000


class Speaker(NamedTuple):
    lead: tuple[str, ...]
    """Templates: that of the speaker's own graph first, then one for each graph around it, as far as the outlet's."""
    reply_nodes: frozenset[str]
    """The paths of its outlets. Empty if its answer is in the chat's output."""


class _Outlets(NamedTuple):
    """Where a value is sure to arrive in one graph."""

    leads: dict[str | None, str]
    """By output of the graph; under None, for reply nodes."""
    reply_nodes: frozenset[str]


_Holders: TypeAlias = frozenset[tuple[str, str]]
"""The keys, or fields of keys, whose text holds the answer, each with the template of what is in front of it there."""


_known: WeakKeyDictionary[Program, dict[str, Speaker]] = WeakKeyDictionary()
"""Unlike `lru_cache`, it keeps no program alive. Each resumed run has one of its own."""


def speakers(program: Program) -> dict[str, Speaker]:
    """By node path."""
    if program not in _known:
        output = reply_output(program)
        _known[program] = {path: speaker for path, at, speaker in _candidates(program) if at in (None, output)}
    return _known[program]


def _candidates(program: Program) -> Iterator[tuple[str, str | None, Speaker]]:
    """The nodes whose answers reach a reply node (None) or an output of this graph, each with that output."""
    for node in program.nodes:
        key = node.result_key()
        if node.streams_result() and key:
            for at, speaker in _followed(program, node, key, ()):
                yield node.id, at, speaker
        if node.id in program.included and node.traits.for_each is None:
            for inner_path, inner_at, inner in _candidates(program.included[node.id]):
                path = f"{node.id}/{inner_path}"
                if inner_at is None:
                    yield path, None, Speaker(inner.lead, frozenset(f"{node.id}/{one}" for one in inner.reply_nodes))
                else:
                    yield from ((path, *found) for found in _followed(program, node, f"{key}.{inner_at}", inner.lead))


def _followed(
    program: Program, node: Node, holder: str, inner_leads: tuple[str, ...]
) -> Iterator[tuple[str | None, Speaker]]:
    if outlets := _outlets(program, node, holder):
        for at, lead in outlets.leads.items():
            # After a hand-off the lead would never be said.
            if not (any(leads := (*inner_leads, lead)) and node.ports() != ("next",)):
                yield at, Speaker(leads, outlets.reply_nodes)


def _outlets(program: Program, speaker: Node, holder: str) -> _Outlets | None:
    """Follows every way on from the speaker. All must come to the same kind of outlet, with the same lead."""
    if program.catch is not None or not _is_replaced(program, speaker):
        return None
    plan = program.plan
    first = plan.outgoing[plan.number[speaker.id]].get("next", [])
    ways: list[tuple[list[Wire], _Holders]] = [(first, frozenset({(holder, "")}))]
    passed, seen = {plan.number[speaker.id]}, set[tuple[int, _Holders]]()
    arrivals: list[dict[str | None, str]] = []
    reply_nodes = set()
    for wires, holders in ways:
        if not wires or len(ways) > _MOST_WAYS or any(wire.number in plan.rounds for wire in wires):
            return None
        saying = [wire for wire in wires if _lead_in(program.nodes[wire.target].says(), holders) is not None]
        for number in (wire.target for wire in saying or wires if (wire.target, holders) not in seen):
            seen.add((number, holders))
            passed.add(number)
            node = program.nodes[number]
            if node.role == "end" or node.says():
                texts = {None: node.says()} if node.says() else node.graph_outputs()
                leads = {at: _lead_in(text, holders) for at, text in texts.items()}
                arrivals.append({at: lead for at, lead in leads.items() if lead is not None})
                reply_nodes |= {node.id} if node.says() else set()
            elif node.passes_reply_on:
                after = _after(program, node, holders)
                ways += [(plan.outgoing[number].get(port, []), after) for port in node.ports()]
                if on_error := plan.outgoing[number].get("error"):
                    ways.append((on_error, holders & after))
            else:
                return None
    agreed = {at: lead for at, lead in arrivals[0].items() if all(other.get(at) == lead for other in arrivals)}
    after_speaker = passed - {plan.number[speaker.id]}
    met = _joins_with_others(program, passed, after_speaker)
    if any(node.needs != "any" for node in met):  # A guard on the other branch may have it skipped.
        return None
    written = {key for number in passed for key in program.nodes[number].writes()} | {"error"}
    certain = {at: lead for at, lead in agreed.items() if not (_names(lead) and (met or _names(lead) & written))}
    return _Outlets(certain, frozenset(reply_nodes))


def _joins_with_others(program: Program, passed: set[int], after_speaker: set[int]) -> list[Node]:
    """The nodes on the way at which a branch that runs beside the speaker's may arrive."""
    plan = program.plan
    if not any(len(wires) > 1 for ports in plan.outgoing for wires in ports.values()):
        return []
    joins = (number for number in after_speaker if any(wire.source not in passed for wire in plan.incoming[number]))
    return [program.nodes[number] for number in joins]


def _is_replaced(program: Program, node: Node) -> bool:
    declared = program.keys.get(node.result_key() or "")
    return not declared or declared.merge == "replace"


def _after(program: Program, node: Node, holders: _Holders) -> _Holders:
    written = set(node.writes())
    kept = {(holder, lead) for holder, lead in holders if holder.partition(".")[0] not in written}
    key, is_once = node.result_key(), node.traits.for_each is None
    copies = key and node.result_setting and is_once and _is_replaced(program, node)
    if copies and (lead := _lead_in(getattr(node, node.result_setting or ""), holders)) is not None:
        kept.add((key or "", lead))
    return frozenset(kept)


def _lead_in(text: Json, holders: _Holders) -> str | None:
    """The template of what comes before the answer, if the text is sure to hold it as it is."""
    if not isinstance(text, str):
        return None
    leads = dict(holders)
    found = next((one for one in _INSERTION.finditer(text) if one[1] in leads), None)
    if found is None or _ASSIGNMENT.search(before := text[: found.start()]):
        return None
    try:
        template(f"{before}.")
    except Failure:  # The answer stands inside a block, such as an `if`.
        return None
    return before + leads[found[1]]


def _names(lead: str) -> frozenset[str]:
    return parsed.names if (parsed := template(lead)) else frozenset()
