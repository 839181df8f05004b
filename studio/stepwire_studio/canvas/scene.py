"""The cards and wires of the graph in view, kept in step with the document by touching only what changed."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import filterfalse
from typing import Literal, NamedTuple

from PySide6.QtCore import QObject, QPointF, QRectF, QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QGraphicsScene

from stepwire.errors import GraphError
from stepwire.graph.editing import flow, joining
from stepwire.graph.editing.card_size import CARD_WIDTH, FRAME_TITLE, Point
from stepwire.graph.editing.index import EdgeId
from stepwire.values import Json
from stepwire_studio.canvas.marks import Marks
from stepwire_studio.canvas.routing import passes_through, route_of, straight
from stepwire_studio.canvas.shapes import Card, Route, Wire, around, crossing, touching, with_margins
from stepwire_studio.document import Change, Document

BREAKPOINT_AT = QPointF(2, 2)
_MANY, _MIRRORED_AT_ONCE = 300, 1000
_NEAR = 500
_MOST_LONG_WIRES = 150
_MOST_NODES_FOR_DEFAULT_LIMITS = 400
"""Finding the loops of a larger graph would stall the window, so it shows only the limits that its file gives."""


class Hit(NamedTuple):
    part: Literal["nothing", "card", "input", "output", "breakpoint", "wire", "annotation", "grip"] = "nothing"
    card: Card | None = None
    port: str = ""
    edge: EdgeId | None = None
    annotation: int = -1


class GraphScene(QGraphicsScene):
    damaged = Signal(QRectF)
    """An area needs painting again; a null one stands for everything."""
    reshaped = Signal()
    wire_dropped = Signal(QPointF, object)
    """A `wiring.Loose` wire end was let go at this point, over no node."""

    def __init__(self, document: Document, marks: Marks, parent: QObject) -> None:
        super().__init__(parent)
        self.document, self.marks = document, marks
        self.cards: dict[str, Card] = {}
        self.wires: dict[EdgeId, Wire] = {}
        self.notes: dict[int, dict[str, Json]] = {}
        self.rounds: dict[EdgeId, int] = {}
        self.selected: frozenset[str] = frozenset()
        self.selected_wires: frozenset[EdgeId] = frozenset()
        self.hover = Hit()
        self.lifted: EdgeId | None = None
        """The wire whose end is being dragged."""
        self.prefix = ""
        self.long_wires = 0
        self.tangled = False
        """So many wires are long that they are drawn straight."""
        self._positions: Mapping[str, Point | None] = {}
        """Where the cards are. None for one that is being dragged."""
        self._bounds: QRectF | None = None
        self._near: tuple[QRectF, dict[Card, None], dict[Wire, None]] | None = None
        self._loop_timer = QTimer(self, singleShot=True, interval=120)
        self._loop_timer.timeout.connect(self._find_loops)
        self._unmirrored: list[str] = []
        self._mirror_timer = QTimer(self, singleShot=True, interval=16)
        self._mirror_timer.timeout.connect(self._mirror_selection)
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.setSceneRect(-1, -1, 2, 2)  # Stops Qt from measuring every item; the view has its own.
        document.changed.connect(self._follow)
        document.selection_changed.connect(self._show_selection)
        self.selectionChanged.connect(self._take_selection)
        marks.all_changed.connect(self.damage_all)
        marks.node_changed.connect(self._node_marked)
        marks.wire_changed.connect(self._wire_marked)
        self._follow(Change(reset=True))

    def damage_all(self) -> None:
        self.damaged.emit(QRectF())

    def bounds(self) -> QRectF:
        if self._bounds is None:
            self._bounds = around(self.cards.values())
            for note in self.notes.values():
                self._bounds |= QRectF(*note["rect"])
        return QRectF(self._bounds)

    def selection_bounds(self) -> QRectF:
        area = around(self.cards[node] for node in self.selected)
        for number in self.document.selection.annotations:
            area |= QRectF(*self.notes[number]["rect"])
        return area

    def carried(self) -> tuple[list[str], list[int]]:
        """The nodes and annotations that move with the selection: a frame carries what lies inside it."""
        selection = self.document.selection
        nodes, notes = dict.fromkeys(selection.nodes), set(selection.annotations)
        for number in selection.annotations:
            if self.notes[number].get("kind") == "frame":
                frame = QRectF(*self.notes[number]["rect"])
                nodes |= {card.id: None for card in touching(self.cards.values(), frame) if frame.contains(card.rect)}
                notes |= {other for other, note in self.notes.items() if frame.contains(QRectF(*note["rect"]))}
        return list(nodes), sorted(notes)

    def join_rule(self, card: Card) -> str | None:
        """The `needs` of a card at which branches meet. A wire that begins another round of a loop brings none."""
        graph = self.document.graph
        if len(wires := graph.incoming(card.id)) < 2:
            return None
        meeting = [edge for edge in wires if edge not in self.rounds and "max" not in graph.edges[edge]]
        return None if joining.are_alternatives(graph, meeting) else joining.needs_of(graph, card.id)

    def wire_under(self, card: QRectF) -> EdgeId | None:
        wire = self.wire_through(card.adjusted(CARD_WIDTH / 4, 8, -CARD_WIDTH / 4, -8))
        return wire.id if wire and not wire.broken else None

    def near(self, view: QRectF) -> tuple[Collection[Card], Collection[Wire]]:
        """All that may show in a view. It is kept for the views close by, so that a pan does not scan the graph."""
        if not (self._near and self._near[0].contains(view)):
            area = view.adjusted(-_NEAR, -_NEAR, _NEAR, _NEAR)
            cards, wires = touching(self.cards.values(), area), self.wires_in(self.wires.values(), area)
            self._near = area, dict.fromkeys(cards), dict.fromkeys(wires)
        return self._near[1:]

    def wires_in(self, wires: Iterable[Wire], area: QRectF) -> list[Wire]:
        return crossing(wires, area) if self.tangled else touching(wires, area)

    def route(self, wire: Wire) -> Route:
        if wire.route is None:
            wire.route = straight(*wire.ends) if self.tangled and wire.is_long else route_of(wire, self.cards.values())
        return wire.route

    def wire_through(self, area: QRectF) -> Wire | None:
        near = sorted(self.wires_in(self.wires.values(), area), key=lambda wire: wire.id not in self.selected_wires)
        return next((wire for wire in near if passes_through(self.route(wire), area)), None)

    def hit(self, at: QPointF, zoom: float) -> Hit:
        """What is under a point. Small targets keep a usable size on screen, until they are too small to see."""
        radius = min(10 / zoom, 16) if zoom >= 0.3 else 0.1
        near = QRectF(at.x() - radius, at.y() - radius, 2 * radius, 2 * radius)
        for card in reversed(touching(self.cards.values(), near)):
            if (part := self._part_of(card, at, radius)).card:
                return part
        if zoom >= 0.3 and (wire := self.wire_through(near.adjusted(radius / 2, radius / 2, -radius / 2, -radius / 2))):
            return Hit("wire", edge=wire.id)
        for number, note in sorted(self.notes.items(), key=lambda item: (item[1].get("kind") == "frame", -item[0])):
            rect = QRectF(*note["rect"])
            if (rect.bottomRight() - QPointF(6, 6) - at).manhattanLength() < 2 * radius:
                return Hit("grip", annotation=number)
            if rect.contains(at) and (note.get("kind") != "frame" or at.y() < rect.top() + FRAME_TITLE):
                return Hit("annotation", annotation=number)
        return Hit()

    @staticmethod
    def _part_of(card: Card, at: QPointF, radius: float) -> Hit:
        spots = [(card.output_point(port), Hit("output", card, port)) for port in card.offsets | card.spare_ports()]
        spots.append((card.rect.topLeft() + BREAKPOINT_AT, Hit("breakpoint", card)))
        if card.kind.has_input:
            spots.append((card.input_point(), Hit("input", card)))
        spot, part = min(spots, key=lambda found: (found[0] - at).manhattanLength())
        if max(abs(spot.x() - at.x()), abs(spot.y() - at.y())) <= radius:
            return part
        return Hit("card", card) if card.rect.contains(at) else Hit()

    def set_hover(self, hit: Hit) -> None:
        if hit != self.hover:
            old, self.hover = self.hover, hit
            for one in (old, hit):
                self._damage([one.card] if one.card else [], [self.wires[one.edge]] if one.edge in self.wires else [])

    def lift(self, edge: EdgeId | None) -> None:
        self.lifted = edge
        self.damage_all()

    def preview(self, positions: Mapping[str, Point], rects: Mapping[int, list[float]]) -> None:
        """Show cards and annotations somewhere else for the length of a drag."""
        if self._positions is self.document.graph.positions:
            self._positions = {**self._positions, **dict.fromkeys(positions)}
        self._move([self.cards[node] for node in positions], positions)
        if rects:
            self.notes = self.notes | {number: self.notes[number] | {"rect": rect} for number, rect in rects.items()}
            self.damage_all()

    def end_preview(self) -> None:
        self._follow(Change())

    def _follow(self, change: Change) -> None:
        graph = self.document.graph
        if change.reset:
            self._empty()
        names = graph.nodes if change.reset else change.nodes
        added, removed = self._follow_nodes(names)
        rewired = set()
        if change.reset or change.edges or added or removed:
            rewired = self._follow_edges(added, removed)
            self._loop_timer.start()
        touched = {self.cards[node] for node in {*names, *rewired} if node in self.cards}
        reshaped = {card for card in touched if card.set_ports(graph.shown_ports(card.id))}
        positions, moved = graph.positions, set()
        if positions is not self._positions:
            shown = self._positions.get
            moved = {self.cards[node] for node, at in positions.items() if at != shown(node)}
            self._positions = positions
        for card in moved | added:
            card.move(positions[card.id])
        for wire in {wire for card in touched | moved for wire in card.wires}:
            wire.place()
        notes, self.notes = self.notes, graph.annotations
        if change.reset or change.edges or change.settings or removed or reshaped or moved or notes != self.notes:
            self._reshape()
        else:
            self._damage(touched, [wire for card in touched for wire in card.wires])

    def _reshape(self) -> None:
        self.long_wires = sum([wire.is_long for wire in self.wires.values()])
        tangled = self.long_wires > _MOST_LONG_WIRES
        for wire in self.wires.values():
            if not (tangled and self.tangled) if wire.is_long else wire.may_detour:
                wire.route = None
        self.tangled = tangled
        self._bounds = self._near = None
        self.damage_all()
        self.reshaped.emit()

    def _empty(self) -> None:
        with QSignalBlocker(self):
            self.clear()
        self.cards, self.wires, self.rounds, self._positions = {}, {}, {}, {}
        self.selected, self.hover, self.prefix = frozenset(), Hit(), self.document.address("")

    def _follow_nodes(self, names: Iterable[str]) -> tuple[set[Card], set[Card]]:
        graph, added, removed = self.document.graph, set(), set()
        with QSignalBlocker(self):
            for name in names:
                if name not in graph.nodes:
                    removed.add(card := self.cards.pop(name))
                    self.removeItem(card.handle)
                    continue
                if name not in self.cards:
                    added.add(card := self.cards.setdefault(name, Card(name)))
                    self.addItem(card.handle)
                self.cards[name].show(graph.nodes[name], graph.ports(name))
        if removed:
            self.selected, self.hover = self.selected.intersection(self.cards), Hit()
        return added, removed

    def _follow_edges(self, added: set[Card], removed: set[Card]) -> set[str]:
        """Returns the nodes at the ends of the wires that came or went."""
        graph, edges = self.document.graph, self.document.graph.edges
        stale = set(filterfalse(edges.__contains__, self.wires))
        stale |= {wire.id for card in removed for wire in card.wires}
        if self.wires:  # A stub gets its other end.
            around_added = (edge for card in added for edge in graph.incoming(card.id) + graph.outgoing(card.id))
            stale |= {edge for edge in around_added if edge in self.wires}
        for edge in stale:
            wire = self.wires.pop(edge)
            for card in filter(None, (wire.source, wire.target)):
                card.wires.discard(wire)
        fresh = list(filterfalse(self.wires.__contains__, edges))
        for edge in fresh:
            source, target = self.cards.get(edge.source), self.cards.get(edge.target)
            if source or target:
                wire = self.wires[edge] = Wire(edge, source, target)
                for card in filter(None, (source, target)):
                    card.wires.add(wire)
        return {node for edge in (*stale, *fresh) for node in (edge.source, edge.target)}

    def _find_loops(self) -> None:
        graph, rounds = self.document.graph, {}
        backwards = (edge for edge, wire in self.wires.items() if wire.ends[2] < wire.ends[0])
        unlimited = (edge for edge in backwards if "max" not in graph.edges[edge])
        loops = (edge for edge in unlimited if graph.is_on_loop(edge))
        if len(graph.nodes) <= _MOST_NODES_FOR_DEFAULT_LIMITS and any(loops):
            with suppress(GraphError):  # Loops nested too deeply, which the checks report.
                plan = flow.plan_of(graph)
                for number, most in plan.rounds.items():
                    wire = plan.wires[number]
                    rounds[EdgeId(plan.ids[wire.source], wire.port, plan.ids[wire.target])] = most
        if rounds != self.rounds:
            self.rounds = rounds
            self.damage_all()

    def _move(self, cards: Collection[Card], positions: Mapping[str, Point]) -> None:
        wires = {wire for card in cards for wire in card.wires}
        if self._near:
            self._near[1].update(dict.fromkeys(cards))
            self._near[2].update(dict.fromkeys(wires))
        self._damage(cards, wires)
        for card in cards:
            card.move(positions[card.id])
        for wire in wires:
            wire.place()
        self._damage(cards, wires)

    def _damage(self, cards: Collection[Card], wires: Collection[Wire]) -> None:
        if len(cards) > _MANY:
            self.damage_all()
        elif cards or wires:
            self.damaged.emit((with_margins(around(cards)) if cards else QRectF()) | around(wires))

    def _node_marked(self, address: str) -> None:
        if address.startswith(self.prefix) and (card := self.cards.get(address.removeprefix(self.prefix))):
            self.damaged.emit(card.extent())

    def _wire_marked(self, source: str, port: str, target: str) -> None:
        edge = EdgeId(source.removeprefix(self.prefix), port, target)
        if source.startswith(self.prefix) and edge in self.wires:
            self.damaged.emit(self.wires[edge].extent())

    def _show_selection(self) -> None:
        selection = self.document.selection
        nodes, edges = frozenset(selection.nodes), frozenset(selection.edges)
        flipped = nodes ^ self.selected
        wires = [self.wires[edge] for edge in edges ^ self.selected_wires if edge in self.wires]
        self.selected, self.selected_wires = nodes, edges
        self._unmirrored += flipped
        self._mirror_selection()
        if self.notes or len(flipped) > _MANY:
            self.damage_all()
        else:
            self._damage([self.cards[node] for node in flipped], wires)

    def _mirror_selection(self) -> None:
        """Pass the selection on to the items, a frame's worth at a time."""
        with QSignalBlocker(self):
            for node in self._unmirrored[-_MIRRORED_AT_ONCE:]:
                if card := self.cards.get(node):
                    card.handle.setSelected(node in self.selected)
        del self._unmirrored[-_MIRRORED_AT_ONCE:]
        if self._unmirrored:
            self._mirror_timer.start()

    def _take_selection(self) -> None:
        self.document.select(node for node, card in self.cards.items() if card.handle.isSelected())
