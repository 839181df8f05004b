"""The commands, the node menu and the palette, by which nodes, wires and notes are added."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from PySide6.QtCore import QPointF

from stepwire.graph.editing import edits, layout
from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH, COLUMN, HEADER_MIDDLE, snapped
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import NodeKind
from stepwire.graph.editing.patterns import Pattern
from stepwire.graph.editing.wiring import Loose, next_after
from stepwire.graph.node import SPECIAL_PORTS
from stepwire.importing import is_flow_file
from stepwire.values.updates import EditError
from stepwire_studio import inspector
from stepwire_studio.actions import Action
from stepwire_studio.commands.group import Group
from stepwire_studio.commands.placing import Placer
from stepwire_studio.document import Selection
from stepwire_studio.shell.catalog import Offer, offers
from stepwire_studio.shell.palette import Palette
from stepwire_studio.shell.picker import among
from stepwire_studio.shell.rows import Entry
from stepwire_studio.tab import GraphTab


class Adding(Group):
    def actions(self) -> list[Action]:
        add = partial(Action, menu="Edit", on_canvas=True, group=4)
        return [
            add("edit.add_node", "Add Node…", self._add_here, shortcut="Tab", icon="plus", enabled=self.can_edit),
            add("edit.add_after", "Add Next Node…", self._add_after, shortcut="A", enabled=self._can_add_after),
            add("edit.connect", "Connect To…", self._connect, shortcut="C", enabled=self._can_lead_on),
            add("edit.insert", "Insert Node in Wire…", self._insert, shortcut="I", enabled=self._can_insert),
            add("edit.add_note", "Add Note", self._add_note, shortcut="N", icon="note-outline", enabled=self.can_edit),
        ]

    def install(self) -> None:
        super().install()
        palette = Palette(lambda offer: self.window.commands.call(partial(self._add_in_view, offer)), self._all_offers)
        self.window.add_dock("palette", "Palette", palette, "left")

    def attach(self, tab: GraphTab) -> None:
        tab.canvas.nodes_wanted.connect(self._offer)
        tab.canvas.offer_dropped.connect(self._take_offer)
        tab.canvas.files_dropped.connect(self._take_files)

    def _all_offers(self) -> list[Offer]:
        return offers(inspector.of(self.window).inspector.subject.tools() if self.has_tab() else None)

    def _take_offer(self, key: str, at: QPointF) -> None:
        if offer := next((one for ones in (offers, self._all_offers) for one in ones() if one.key == key), None):
            self.window.commands.call(partial(Placer(self.window, self.tab, at).offer, offer))

    def _take_files(self, dropped: list[Path], at: QPointF) -> None:
        placer, graphs = Placer(self.window, self.tab, at), [path for path in dropped if _is_to_be_opened(path)]
        for path in graphs:
            self.window.open(path)
        if not graphs:
            self.window.spawn(placer.files(dropped))

    def _can_lead_on(self) -> bool:
        return self.can_edit_node() and self.document.graph.kind(self.selected()[0]).role != "end"

    def _can_add_after(self) -> bool:
        return self._can_lead_on() or (self.can_edit() and not self.document.selection)

    def _can_insert(self) -> bool:
        return self.can_edit() and len(self.document.selection.edges) == 1

    def _fits(self, offer: Offer, loose: Loose | None) -> bool:
        if not isinstance(kind := offer.what, NodeKind):
            return isinstance(kind, str) or loose is None or loose.port is not None
        if kind.role in ("start", "catch") and self.document.graph.with_role(kind.role):
            return False
        return loose is None or (kind.has_input if loose.port else kind.role != "end")

    def _offer(self, at: QPointF, loose: Loose | None = None) -> None:
        if not self.can_edit():
            return
        canvas, place = self.canvas, Placer(self.window, self.tab, at, loose).offer

        def entries(listed: Iterable[Offer]) -> list[Entry]:
            return [offer.entry(place) for offer in listed if self._fits(offer, loose)]

        prompt = f"Add a node {'after' if loose.port else 'before'} {loose.node}" if loose else "Add a node"
        on_screen, area = canvas.mapFromScene(at), canvas.viewport().rect()
        on_screen = on_screen if area.contains(on_screen) else area.center()
        with_tools = cache(lambda: among(entries(self._all_offers())))

        def search(query: str) -> list[Entry]:
            if query.strip():
                return with_tools()(query)
            return entries(offer for offer in offers() if not isinstance(offer.what, str))

        self.window.pick(prompt, search, canvas.viewport().mapTo(self.window, on_screen))

    def _free_near(self, at: QPointF) -> QPointF:
        wanted = snapped(at.x() - CARD_WIDTH / 2), snapped(at.y() - HEADER_MIDDLE)
        x, y = layout.free_spot(self.document.graph, wanted, CARD_HEIGHT)
        return QPointF(x + CARD_WIDTH / 2, y + HEADER_MIDDLE)

    def _add_here(self) -> None:
        self._offer(self._free_near(self.canvas.spot()))

    def _add_in_view(self, offer: Offer) -> None:
        """A pattern in a new graph begins beside its Start."""
        graph, at = self.document.graph, self.canvas.in_view().center()
        if isinstance(offer.what, Pattern) and len(graph.nodes) == 1:
            at = QPointF(*next(iter(graph.positions.values()))) + QPointF(COLUMN + CARD_WIDTH / 2, HEADER_MIDDLE)
        Placer(self.window, self.tab, self._free_near(at), into_wires=False).offer(offer)

    def _with_port(self, then: Callable[[str, str], None], spare: tuple[str, ...] = ()) -> None:
        """Ask for a port of the selected node, if it has several."""
        graph, (node,) = self.document.graph, self.selected()
        ports = graph.ports(node) + (() if graph.kind(node).role else spare)
        if len(ports) == 1:
            return then(node, ports[0])
        hints = dict.fromkeys(ports, "") | {edge.port: "wired" for edge in graph.outgoing(node)}
        entries = [Entry(port, partial(then, node, port), icon="circle-outline", hint=hints[port]) for port in ports]
        self.window.pick(f"From which port of {node}?", among(entries), two_lines=False)

    def _add_after(self) -> None:
        if not self.selected() and len(nodes := self.document.graph.nodes) == 1:
            self.document.select(nodes)
        if self._can_lead_on():
            self._with_port(self._offer_after)
        else:
            self._add_here()

    def _offer_after(self, node: str, port: str) -> None:
        x, y = self.document.graph.positions[node]
        x, y = layout.free_spot(self.document.graph, (x + COLUMN, y), CARD_HEIGHT)
        self._offer(QPointF(x, y + HEADER_MIDDLE), next_after(self.document.graph, node, port))

    def _connect(self) -> None:
        self._with_port(self._offer_targets, SPECIAL_PORTS)

    def _offer_targets(self, source: str, port: str) -> None:
        graph, entries = self.document.graph, []
        for target, node in graph.nodes.items():
            if not edits.refusal(graph, edge := EdgeId(source, port, target)):
                kind, connect = graph.kind(target), partial(self.document.add_edge, edge)
                detail = str(node.get("title") or kind.label)
                entries.append(Entry(target, connect, detail, kind.icon, kind.hue))
        self.window.pick(f"Connect {source} ({port}) to", among(entries))

    def _insert(self) -> None:
        scene, (edge,) = self.canvas.graph_scene, self.document.selection.edges
        if edge not in scene.wires or scene.wires[edge].broken:
            raise EditError("One end of this wire is gone. Drag it to a port first.")
        self._offer(scene.route(scene.wires[edge]).path.pointAtPercent(0.5))

    def _add_note(self) -> None:
        at, number = self.canvas.spot(), len(self.document.graph.listed("annotations"))
        note = {"kind": "note", "text": "", "rect": [snapped(at.x()), snapped(at.y()), 240, 100]}
        selection = Selection(annotations=(number,))
        self.document.edit("Add note", lambda graph: edits.annotate(graph, {number: note}), selection=selection)
        self.canvas.edit_annotation(number)


def _is_to_be_opened(path: Path) -> bool:
    """A graph or a Dify flow, even a damaged one, so that opening it says where. Other JSON and YAML is data."""
    with suppress(OSError):
        if (path.suffix.lower() == ".json" or is_flow_file(path)) and path.is_file():
            with path.open("rb") as file:
                head = file.read(2**20).replace(b"\0", b"")
            if is_flow_file(path):
                return b"app" in head and (b"workflow" in head or b"model_config" in head)
            return b'"nodes"' in head and (b'"format"' in head or b'"start"' in head)
    return False
