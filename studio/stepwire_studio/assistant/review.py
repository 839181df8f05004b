"""Shows a proposed change in place of a tab's canvas: both versions at once, with each difference marked."""

from collections import Counter
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QPointF, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from stepwire.errors import counted
from stepwire.graph.editing.card_size import COLUMN, ROW_GAP
from stepwire.graph.editing.changes import Changes, Fate, overlaid
from stepwire_studio import theme, widgets
from stepwire_studio.assistant.session import Proposal, Session
from stepwire_studio.canvas import text
from stepwire_studio.canvas.card_painter import RADIUS
from stepwire_studio.canvas.marks import Marks
from stepwire_studio.canvas.renderer import DETAILED_ZOOM, draw_wires
from stepwire_studio.canvas.scene import GraphScene
from stepwire_studio.canvas.view import Canvas
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.document import Document
from stepwire_studio.forms.base import column, discard, header

_FITS_WHOLE = 8
"""A graph of so few nodes is shown whole."""


class Look(NamedTuple):
    color: str
    icon: str
    line: Qt.PenStyle


LOOKS: dict[Fate, Look] = {
    "added": Look("success", "plus-thick", Qt.PenStyle.SolidLine),
    "changed": Look("info", "pencil", Qt.PenStyle.SolidLine),
    "removed": Look("danger", "minus-thick", Qt.PenStyle.DashLine),
}


def summary_of(changes: Changes) -> str:
    """Such as "2 nodes added, 1 changed, 3 wires"."""
    fates = Counter(changes.nodes.values())
    counts = [(fates[fate], fate) for fate in LOOKS if fates[fate]]
    parts = [f"{count if later else counted(count, 'node')} {fate}" for later, (count, fate) in enumerate(counts)]
    others = ((changes.wires, "wire"), (changes.settings, "setting"))
    return ", ".join([*parts, *(counted(len(found), noun) for found, noun in others if found)]) or "nothing"


def verdict_buttons(hub: Hub, session_now: Callable[[], Session]) -> tuple[QPushButton, QPushButton]:
    reject, accept = QPushButton("Reject"), QPushButton("Accept")
    reject.clicked.connect(lambda: hub.attempt(session_now().reject))
    accept.clicked.connect(lambda: hub.attempt(session_now().accept))
    widgets.set_role(accept, "primary")
    return reject, accept


class ChangeCanvas(Canvas):
    def __init__(self, proposal: Proposal, folder: Path) -> None:
        both = overlaid(proposal.before, proposal.after)
        # With the removed wires in it, a node would be marked as a join that it never was or will be.
        document = Document(both | {"edges": proposal.after.listed("edges")}, folder=folder, read_only=True)
        super().__init__(document, Marks(document))
        document.setParent(self)
        self.setObjectName("change")
        self.setAccessibleName(f"The Assistant's change: {summary_of(proposal.changes)}")
        self.proposal = proposal
        self._routes = GraphScene(all_wires := Document(both, folder=folder, read_only=True), Marks(all_wires), self)
        all_wires.setParent(self)

    def fit_change(self) -> None:
        """Show all that differs, and what it is wired to."""
        changes, cards = self.proposal.changes, self.graph_scene.cards
        ends = (end for wire in changes.wires for end in (wire.source, wire.target))
        rects = [cards[node].rect for node in (*changes.nodes, *ends) if node in cards]
        if rects and len(cards) > _FITS_WHOLE:
            self.fit(reduce(QRectF.united, rects).adjusted(-COLUMN, -ROW_GAP, COLUMN, ROW_GAP))
        else:
            self.fit()

    def draw_overlay(self, painter: QPainter, area: QRect) -> None:
        super().draw_overlay(painter, area)
        scene, changes, veil = self.graph_scene, self.proposal.changes, theme.tint(theme.tokens().canvas, 0.6)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setTransform(self.viewportTransform())
        for edge, fate in changes.wires.items():
            owner = self._routes if fate == "removed" else scene
            if wire := owner.wires.get(edge):
                look = LOOKS[fate]
                draw_wires(painter, [owner.route(wire)], QPen(theme.named(look.color), 2, look.line))
        for node, fate in changes.nodes.items():
            if card := scene.cards.get(node):
                color, look = theme.named(LOOKS[fate].color), LOOKS[fate]
                painter.setPen(QPen(color, 2, look.line))
                painter.setBrush(veil if fate == "removed" else theme.tint(color, 0.06))
                painter.drawRoundedRect(card.rect, RADIUS, RADIUS)
                self._draw_label(painter, card.rect.topRight() - QPointF(16, 2), fate)

    def _draw_label(self, painter: QPainter, right: QPointF, fate: Fate) -> None:
        look, word = LOOKS[fate], fate.capitalize()
        painter.save()
        painter.translate(right)
        painter.scale(size := 1 if self.zoom >= DETAILED_ZOOM else 1.5, size)
        text.draw_pill(
            painter, QPointF(-text.pill_width(word, look.icon), 0), word, theme.named(look.color), look.icon, True
        )
        painter.restore()


class Review(QObject):
    """Its widgets are made when there is first something to show."""

    def __init__(self, hub: Hub, session: Session) -> None:
        super().__init__(session)
        self._hub, self._session, self._tab = hub, session, session.view.tab
        self._page: QWidget | None = None
        self.canvas: ChangeCanvas | None = None
        self._shows_change, self._run = True, session.view.run
        session.changed.connect(self._refresh)
        session.node_chosen.connect(self._attend)
        session.view.changed.connect(self._make_way_for_run)

    def _build(self) -> QWidget:
        self._title = widgets.ElidedLabel("", "strong")
        self._switch = QPushButton()
        self._switch.clicked.connect(lambda: self._show_change(not self._shows_change))
        widgets.set_role(self._switch, "link")
        bar, page = QFrame(), QWidget()
        bar.setObjectName("breadcrumb")
        buttons = verdict_buttons(self._hub, lambda: self._session)
        bar.setLayout(header(widgets.Glyph("creation", "violet"), self._title, self._switch, *buttons, grow=1))
        self._column = column(page, 0)
        self._column.addWidget(bar)
        self._tab.add_above_canvas(page)
        return page

    def _refresh(self) -> None:
        proposal = None if self._session.busy else self._session.proposal
        old = self.canvas
        if proposal is (old and old.proposal):
            return
        self._page = self._page or self._build()
        self.canvas = proposal and ChangeCanvas(proposal, self._tab.document.folder)
        if self.canvas:
            self._title.setText(f"The Assistant's change: {summary_of(self.canvas.proposal.changes)}")
            self._column.addWidget(self.canvas, 1)
            if old:
                self.canvas.stay()
                QTimer.singleShot(0, self.canvas, partial(self.canvas.look_at, old.in_view().center(), old.zoom))
            else:
                QTimer.singleShot(0, self.canvas, self.canvas.fit_change)  # By then it has its size.
            self.canvas.zoom_changed.connect(self._tab.canvas.zoom_changed)
            self.canvas.document.selection_changed.connect(self._follow_selection)
        elif old and self._shows_change and self._session.turns[-1].verdict == "accepted":
            self._tab.canvas.stay()
            QTimer.singleShot(0, self, partial(self._tab.canvas.look_at, old.in_view().center(), old.zoom))
        discard(old)
        self._page.setVisible(self.canvas is not None)
        self._show_change(self._shows_change or old is None)

    def _show_change(self, wanted: bool) -> None:
        self._shows_change = wanted
        self._switch.setText("Show my graph" if wanted else "Show the change")
        if self.canvas:
            self.canvas.setVisible(wanted)
        shown = self._tab.shown_canvas = self.canvas if wanted and self.canvas else self._tab.canvas
        self._tab.canvas.setVisible(shown is self._tab.canvas)
        self._tab.canvas.zoom_changed.emit(shown.zoom)

    def _attend(self, node: str) -> None:
        if self.canvas and node in self.canvas.document.graph.nodes:
            self._show_change(True)
            if self.canvas.document.selection.nodes != (node,):
                self.canvas.document.select([node])
                self.canvas.attend(node, readable=True)

    def _follow_selection(self) -> None:
        if self.canvas and len(nodes := self.canvas.document.selection.nodes) == 1:
            self._session.choose(nodes[0])

    def _make_way_for_run(self) -> None:
        """A run is of the user's own graph, and is drawn there."""
        if self._session.view.run is not self._run:
            self._run = self._session.view.run
            if self.canvas:
                self._show_change(False)
