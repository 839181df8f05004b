"""Automatic layout: columns in the order of the flow, each node level with the ports that lead to it.

General layered layouts know nothing of ports, so they cross the wires that leave a condition.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate
from statistics import fmean
from typing import Protocol

from stepwire.graph.editing.card_size import (
    CARD_WIDTH,
    COLUMN,
    GRID,
    ROW_GAP,
    Point,
    card_height,
    port_offsets,
    snapped,
)
from stepwire.graph.editing.node_kinds import NodeKind

_CANVAS = (1000, 520)
"""What a usual window leaves between its panels."""
_READABLE_ZOOM = 0.65
_READABLE_COLUMNS = 5


class Drawing(Protocol):
    """What layout reads of a graph. `GraphIndex` is one, and itself calls on layout for nodes that have no place."""

    @property
    def nodes(self) -> Collection[str]: ...
    @property
    def positions(self) -> dict[str, Point]: ...
    def kind(self, node: str) -> NodeKind: ...
    def shown_ports(self, node: str) -> tuple[str, ...]: ...
    def incoming(self, node: str) -> Iterable[tuple[str, str, str]]: ...
    def successors(self, node: str) -> list[str]: ...
    def predecessors(self, node: str) -> list[str]: ...


def arrange(graph: Drawing, nodes: Collection[str]) -> dict[str, Point]:
    """Positions for these nodes, with the top left corner of them all at the origin."""
    heights = {node: card_height(graph.shown_ports(node)) for node in nodes}
    order = _flow_order(graph, heights)
    placed: dict[str, Point] = {}
    top = 0.0
    for component in _components(graph, order):
        for band in _bands(graph, _columns(graph, component), heights):
            tops = _tops(graph, band, heights)
            shift = top - min(tops.values())
            placed |= {node: (n * COLUMN, tops[node] + shift) for n, column in enumerate(band) for node in column}
            top = snapped(max(y + heights[node] for node, y in tops.items()) + shift + 2 * ROW_GAP)
    return placed


def complete(graph: Drawing, known: dict[str, Point]) -> dict[str, Point]:
    """Add positions for the nodes without one, below those that have one."""
    missing = arrange(graph, [node for node in graph.nodes if node not in known])
    if not known:
        return missing
    left = min(x for x, _ in known.values())
    top = snapped(max(y + card_height(graph.shown_ports(node)) for node, (_, y) in known.items()) + 2 * ROW_GAP)
    return known | {node: (left + x, top + y) for node, (x, y) in missing.items()}


def free_spot(graph: Drawing, wanted: Point, height: float) -> Point:
    """The first place at or below the wanted one where a card covers no other."""
    x, y = wanted
    column = sorted((at[1], node) for node, at in graph.positions.items() if abs(at[0] - x) < CARD_WIDTH + GRID)
    for top, node in column:
        bottom = top + card_height(graph.shown_ports(node))
        if top - height - GRID < y < bottom + GRID:
            y = snapped(bottom + ROW_GAP)
    return x, y


def middle_row(graph: Drawing, nodes: Iterable[str]) -> int:
    return round(fmean(graph.positions[node][1] for node in nodes))


def _flow_order(graph: Drawing, nodes: Collection[str]) -> list[str]:
    """Depth first from the start, so that only the wires which close a loop lead to an earlier node."""
    roots = sorted(nodes, key=lambda n: (graph.kind(n).role != "start", any(p in nodes for p in graph.predecessors(n))))
    seen: set[str] = set()
    finished = []
    for root in roots:
        stack = [] if root in seen else [(root, iter(graph.successors(root)[::-1]))]
        seen.add(root)
        while stack:
            onward = stack[-1][1]
            following = next((other for other in onward if other in nodes and other not in seen), None)
            if following is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((following, iter(graph.successors(following)[::-1])))
    return finished[::-1]


def _components(graph: Drawing, order: list[str]) -> list[list[str]]:
    """Connected parts in flow order, the start's first. Nodes with no wire share the last one."""
    rank = {node: number for number, node in enumerate(order)}
    parts, lone = [], []
    for first in reversed(order):
        if first not in rank:
            continue
        part = [(rank.pop(first), first)]
        for _, node in part:
            around = dict.fromkeys(graph.successors(node) + graph.predecessors(node))
            part += [(rank.pop(other), other) for other in around if other in rank]
        if len(part) == 1 and graph.kind(first).role != "start":
            lone.append(first)
        else:
            parts.append([node for _, node in sorted(part)])
    return [*parts, lone] if lone else parts


def _columns(graph: Drawing, order: list[str]) -> list[list[str]]:
    depth: dict[str, int] = {}
    for node in order:
        depth[node] = 1 + max((depth[source] for source in graph.predecessors(node) if source in depth), default=-1)
    if not any(depth.values()):
        return [[node] for node in order]
    for node in order:  # A side entrance, such as a catch, stands just before what it leads to.
        if depth[node] == 0 and graph.kind(node).role != "start":
            depth[node] = min((depth[t] for t in graph.successors(node) if depth.get(t)), default=1) - 1
    columns = defaultdict(list)
    for node in order:
        columns[depth[node]].append(node)
    return [columns[number] for number in sorted(columns)]


def _bands(graph: Drawing, columns: list[list[str]], heights: dict[str, int]) -> Iterable[list[list[str]]]:
    """A long flow wraps like text, into the fewest bands that can be read on a usual canvas, or that come nearest."""
    tall = [sum(heights[node] + ROW_GAP for node in column) + ROW_GAP for column in columns]

    def zoom_at(width: int) -> float:
        height = sum(max(tall[first : first + width]) for first in range(0, len(tall), width)) - 2 * ROW_GAP
        return min(_CANVAS[0] / (width * COLUMN - (COLUMN - CARD_WIDTH)), _CANVAS[1] / height, _READABLE_ZOOM)

    counts = range(1, 2 * math.isqrt(len(columns)) + 1)
    width = max((math.ceil(len(columns) / count) for count in counts), key=zoom_at)
    bands, widest = math.ceil(len(columns) / width), max(width, _READABLE_COLUMNS)
    crossing, first = _wires_crossing(graph, columns), 0
    for later in range(bands - 1, 0, -1):  # Each break lies where the fewest wires would have to lead back.
        cuts = range(max(first + 1, len(columns) - later * widest), min(first + widest, len(columns) - later) + 1)
        cut = min((crossing[cut], abs(cut - first - width), cut) for cut in cuts)[-1]
        yield columns[first:cut]
        first = cut
    yield columns[first:]


def _wires_crossing(graph: Drawing, columns: list[list[str]]) -> list[int]:
    """By column, how many wires cross the gap before it, in either direction."""
    place = {node: number for number, column in enumerate(columns) for node in column}
    changes = [0] * (len(columns) + 1)
    for node, here in place.items():
        for there in (place[other] for other in graph.successors(node) if other in place):
            changes[min(here, there) + 1] += 1
            changes[max(here, there) + 1] -= 1
    return list(accumulate(changes))


def _tops(graph: Drawing, columns: list[list[str]], heights: dict[str, int]) -> dict[str, float]:
    tops: dict[str, float] = {}
    offsets: dict[str, dict[str, int]] = {}
    for column in columns:
        wishes, unled = [], []
        for number, node in enumerate(column):
            if wires := [(source, port) for source, port, _ in graph.incoming(node) if source in tops]:
                offset = fmean(offsets[source][port] for source, port in wires)
                wishes.append((fmean(tops[source] for source, _ in wires), offset, number, node))
            else:
                unled.append(node)
        tops |= _stack([(node, level) for level, _, _, node in sorted(wishes)], heights)
        below = max((tops[node] + snapped(heights[node] + ROW_GAP) for *_, node in wishes), default=0)
        for node in sorted(unled, key=lambda node: graph.kind(node).role != "start"):
            tops[node], below = below, below + snapped(heights[node] + ROW_GAP)
        offsets |= {node: port_offsets(graph.shown_ports(node)) for node in column}
    return tops


def _stack(wishes: list[tuple[str, float]], heights: dict[str, int]) -> dict[str, float]:
    """The top of each card in a column, given in order the top that each would like.

    Cards that would overlap form a run, which is placed where its members want it on average.
    """
    above: list[int] = [0]
    runs: list[tuple[float, int]] = []  # The sum of the wished shifts, and the number of cards.
    for node, wish in wishes:
        total, count = wish - above[-1], 1
        while runs and runs[-1][0] / runs[-1][1] > total / count:
            earlier_total, earlier_count = runs.pop()
            total, count = total + earlier_total, count + earlier_count
        runs.append((total, count))
        above.append(above[-1] + snapped(heights[node] + ROW_GAP))
    shifts = (snapped(total / count) for total, count in runs for _ in range(count))
    return {node: offset + shift for (node, _), offset, shift in zip(wishes, above, shifts, strict=False)}
