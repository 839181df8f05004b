"""Puts the cards where the blocks were, makes room for helpers, and carries the notes over."""

from __future__ import annotations

import json
from contextlib import suppress
from graphlib import TopologicalSorter

from stepwire.graph.editing import edits
from stepwire.graph.editing.arranging import frame_around
from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH, COLUMN, GRID, ROW_GAP, Point, card_height, snapped
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.importing.dify.draft import Draft, Exit, Scope
from stepwire.importing.dify.flow import Block
from stepwire.values import Json

_ACROSS, _DOWN = 0.86, 1.1
"""Dify's cards are wider than these, and many are lower."""
_ABOVE = 80
"""How far to the side a card may be, and still count as above or below another."""
_NOTE_COLOURS = {"blue": "blue", "cyan": "teal", "green": "green", "pink": "pink", "violet": "violet"}
_FURTHEST = 1_000_000
_Rect = tuple[float, float, float, float]


def laid_out(draft: Draft, scope: Scope, container: Block | None, document: Document) -> Document:
    """`container` is the iteration that the scope stands for."""
    graph, flow = GraphIndex(document), draft.flow
    notes = [_note(draft, note) for note in flow.notes] if container is None else []
    wanted = {node: _position(draft, owner, container) for node, owner in scope.owners.items() if owner and owner.at}
    if len(set(wanted.values())) < 2:
        return document | {
            "layout": {node: edits.point(at) for node, at in graph.positions.items()},
            "annotations": notes,
        }
    positions = _without_overlaps(graph, _with_room(draft, scope, wanted), [tuple(note["rect"]) for note in notes])
    graph = GraphIndex(document | {"layout": {node: edits.point(positions[node]) for node in scope.nodes}})
    for loop in (flow.blocks[block] for block in draft.drawn_loops):
        members = {block.id for block in (loop, *flow.inside(loop))}
        if draft.ids[loop.id] in scope.nodes:
            held = [node for node, owner in scope.owners.items() if owner and owner.id in members]
            notes.append({"kind": "frame", "text": loop.title or loop.type, "rect": frame_around(graph, held)})
    return graph.data | {"annotations": notes}


def _position(draft: Draft, block: Block, within: Block | None) -> Point:
    x = y = 0.0
    for one in (block, *draft.flow.around(block)):
        if one is within:
            break
        x, y = x + (one.at or (0, 0))[0], y + (one.at or (0, 0))[1]
    return snapped(_bounded(x) * _ACROSS), snapped(_bounded(y) * _DOWN)


def _bounded(number: float) -> float:
    return max(-_FURTHEST, min(number, _FURTHEST))


def _with_room(draft: Draft, scope: Scope, wanted: dict[str, Point]) -> dict[str, Point]:
    """A node moves right, to be clear of those that are wired to it from its left. A helper follows its sources."""
    arriving: dict[str, list[Exit]] = {node: [] for node in scope.nodes}
    for (way_in, target), rounds in scope.wires.items():
        arriving[target] += [way_in] * (rounds is None)
    (left, top), helpers = min(wanted.values()), set(draft.helpers)
    positions: dict[str, Point] = {}
    sources = {node: [one.node for one in exits] for node, exits in arriving.items()}
    for node in TopologicalSorter(sources).static_order():
        x, y = wanted.get(node) or max((positions[source] for source in sources[node]), default=(left - COLUMN, top))
        wanted_x = x
        for source in sources[node]:
            if node in helpers or node not in wanted or source not in wanted:
                is_on_the_left = True
            else:  # Cards that stood one above the other stay so, unless they are of one block.
                is_on_the_left = wanted[source][0] < wanted_x - _ABOVE or scope.owners[source] is scope.owners[node]
            x = max(x, positions[source][0] + COLUMN) if is_on_the_left else x
        handles_failure = node in helpers and {one.port for one in arriving[node]} == {"error"}
        positions[node] = (x, y + (CARD_HEIGHT + ROW_GAP) * handles_failure)
    return positions


def _without_overlaps(graph: GraphIndex, positions: dict[str, Point], taken: list[_Rect]) -> dict[str, Point]:
    """From the top down, a card that would cover something moves below it."""
    placed = {}
    for node, (x, y) in sorted(positions.items(), key=lambda pair: pair[1][::-1]):
        height = card_height(graph.shown_ports(node))
        column = [rect for rect in taken if rect[0] - CARD_WIDTH - GRID < x < rect[0] + rect[2] + GRID]
        for _, top, _, tall in sorted(column, key=lambda rect: rect[1]):
            if top - height - GRID / 2 < y < top + tall + GRID / 2:
                y = snapped(top + tall + GRID * 1.5)
        placed[node] = (x, y)
        taken.append((x, y, CARD_WIDTH, height))
    return placed


def _note(draft: Draft, note: Block) -> dict[str, Json]:
    text = str(note.data.raw.get("text") or "")
    with suppress(ValueError, RecursionError, AttributeError, LookupError, TypeError):
        text = _plain_text(json.loads(text)["root"]).strip()
    width, height = (max(_bounded(side), 60) for side in note.size)
    rect = [*_position(draft, note, None), round(width * _ACROSS), round(height * _DOWN)]
    colour = _NOTE_COLOURS.get(str(note.data.raw.get("theme")))
    return {"kind": "note", "text": text, "rect": rect} | ({"color": colour} if colour else {})


def _plain_text(part: dict[str, Json]) -> str:
    """Of a part of the rich text that Dify's notes hold."""
    text = str(part.get("text", "")) + "".join(map(_plain_text, part.get("children", ())))
    match part.get("type"):
        case "link" | "autolink" if part.get("url") not in (None, text):
            return f"{text} ({part['url']})"
        case "listitem":
            return f"• {text}\n"
        case "paragraph" | "heading" | "quote" | "linebreak":
            return f"{text}\n"
    return text
