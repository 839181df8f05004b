"""Moving several cards at once: laying them out, aligning them, spacing them, and framing them."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stepwire.graph.editing import edits, layout
from stepwire.graph.editing.card_size import CARD_WIDTH, FRAME_TITLE, GRID, ROW_GAP, Point, card_height, snapped
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document

ACROSS, DOWN = 0, 1
"""The axes, as positions in a point."""


class Box(NamedTuple):
    start: Point
    end: Point

    def size(self, axis: int) -> float:
        return self.end[axis] - self.start[axis]

    def moved_to(self, axis: int, start: float) -> Point:
        return (start, self.start[DOWN]) if axis == ACROSS else (self.start[ACROSS], start)


def _card(graph: GraphIndex, node: str) -> Box:
    x, y = graph.positions[node]
    return Box((x, y), (x + CARD_WIDTH, y + card_height(graph.shown_ports(node))))


def _annotation(graph: GraphIndex, number: int) -> Box:
    x, y, width, height = graph.annotations[number]["rect"]
    return Box((x, y), (x + width, y + height))


def _around(boxes: Iterable[Box]) -> Box:
    xs, ys = zip(*(corner for box in boxes for corner in box), strict=True)
    return Box((min(xs), min(ys)), (max(xs), max(ys)))


def frame_around(graph: GraphIndex, nodes: Iterable[str], annotations: Iterable[int] = ()) -> list[int]:
    """The `rect` of a frame that holds these, with room for its title."""
    boxes = [*(_card(graph, node) for node in nodes), *(_annotation(graph, number) for number in annotations)]
    (left, top), (right, bottom) = _around(boxes)
    margin = GRID + 4
    x, y = math.floor(left - margin), math.floor(top - FRAME_TITLE - 14)
    return [x, y, math.ceil(right + margin) - x, math.ceil(bottom + margin) - y]


def lay_out(graph: GraphIndex, nodes: Collection[str], *, whole: bool) -> Document:
    """Frames follow their nodes. If the `whole` graph is laid out, notes and empty frames line up above it."""
    if not nodes:
        return graph.data
    left, top = map(snapped, _around(_card(graph, node) for node in nodes).start)
    positions = {node: (left + x, top + y) for node, (x, y) in layout.arrange(graph, nodes).items()}
    moved, rects, shelf = GraphIndex(edits.move(graph, positions), graph), {}, left
    for number, note in graph.annotations.items():
        box = _annotation(graph, number)
        if note.get("kind") == "frame" and (held := [n for n in graph.nodes if _around([box, _card(graph, n)]) == box]):
            rects[number] = frame_around(moved, held)
        elif whole:
            width, height = note["rect"][2:]
            rects[number] = [shelf, snapped(top - ROW_GAP - GRID - height), width, height]
            shelf += width + GRID
    return edits.annotate(moved, {number: {"rect": rect} for number, rect in rects.items()})


def align(graph: GraphIndex, nodes: Iterable[str], axis: int, share: float) -> Document:
    """`share` says which line of the cards to align: 0 for their left or top edges, 1 for the opposite ones."""
    cards = {node: _card(graph, node) for node in nodes}
    whole = _around(cards.values())
    line = whole.start[axis] + share * whole.size(axis)
    return edits.move(graph, {node: box.moved_to(axis, line - share * box.size(axis)) for node, box in cards.items()})


def spread(graph: GraphIndex, nodes: Iterable[str], axis: int) -> Document:
    """Make the gaps between two or more cards equal."""
    cards = {node: _card(graph, node) for node in nodes}
    whole = _around(cards.values())
    gap = max((whole.size(axis) - sum(box.size(axis) for box in cards.values())) / (len(cards) - 1), GRID)
    moves, start = {}, whole.start[axis]
    for node in sorted(cards, key=lambda node: (cards[node].start[axis], cards[node].size(axis))):
        moves[node] = cards[node].moved_to(axis, start)
        start += cards[node].size(axis) + gap
    return edits.move(graph, moves)
