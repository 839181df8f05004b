"""The Arrange menu: layout, alignment, frames and subgraphs."""

from functools import partial

from PySide6.QtCore import QRectF

from stepwire.graph.editing import edits, layout
from stepwire.graph.editing.card_size import GRID, ROW_GAP, Point, snapped
from stepwire.graph.registry import included_in
from stepwire_studio.actions import Action
from stepwire_studio.canvas.scene import FRAME_TITLE
from stepwire_studio.canvas.shapes import around
from stepwire_studio.commands.group import Group
from stepwire_studio.document import Selection

_ALIGNMENTS = {
    "left": ("Left Edges", "align-horizontal-left", 0, 0.0),
    "right": ("Right Edges", "align-horizontal-right", 0, 1.0),
    "top": ("Tops", "align-vertical-top", 1, 0.0),
    "middle": ("Middles", "align-vertical-center", 1, 0.5),
    "bottom": ("Bottoms", "align-vertical-bottom", 1, 1.0),
}


def _span(rect: QRectF, axis: int) -> tuple[float, float]:
    return (rect.top(), rect.height()) if axis else (rect.left(), rect.width())


def _placed(rect: QRectF, axis: int, start: float) -> Point:
    return (rect.left(), start) if axis else (start, rect.top())


class Arranging(Group):
    def actions(self) -> list[Action]:
        arrange = partial(Action, menu="Arrange")
        align = partial(Action, menu="Arrange/Align", enabled=partial(self._can_move, 2))
        spread = partial(align, enabled=partial(self._can_move, 3), group=1)
        some = partial(arrange, enabled=partial(self._can_move, 1), group=1)
        return [
            arrange(
                "arrange.auto",
                "Lay Out Automatically",
                self._lay_out,
                shortcut="Ctrl+L",
                icon="sitemap-outline",
                enabled=self.can_edit,
            ),
            *(
                align(f"arrange.align_{name}", text, partial(self._align, axis, share), icon=icon)
                for name, (text, icon, axis, share) in _ALIGNMENTS.items()
            ),
            spread(
                "arrange.spread_across",
                "Even Gaps Across",
                partial(self._spread, 0),
                icon="distribute-horizontal-center",
            ),
            spread(
                "arrange.spread_down", "Even Gaps Down", partial(self._spread, 1), icon="distribute-vertical-center"
            ),
            some("arrange.frame", "Frame Selection", self._frame, shortcut="Ctrl+Shift+F", icon="selection"),
            some("arrange.collapse", "Collapse to Subgraph", self._collapse, shortcut="Ctrl+G", icon="arrow-collapse"),
            some(
                "arrange.expand",
                "Expand Subgraph",
                self._expand,
                shortcut="Ctrl+Shift+G",
                icon="arrow-expand",
                enabled=self._can_expand,
            ),
        ]

    def _can_move(self, least: int) -> bool:
        return self.can_edit() and len(self.selected()) >= least

    def _can_expand(self) -> bool:
        return self.can_edit_node() and bool(included_in(self.document.graph.nodes[self.selected()[0]]))

    def _rects(self) -> dict[str, QRectF]:
        return {node: self.canvas.graph_scene.cards[node].rect for node in self.selected()}

    def _lay_out(self) -> None:
        """The selection if it is several nodes, else everything. Frames follow their nodes, and notes line up above."""
        document, scene = self.document, self.canvas.graph_scene
        whole = len(self.selected()) < 2
        nodes = list(document.graph.nodes if whole else self.selected())
        origin = around(scene.cards[node] for node in nodes).topLeft()
        x, y = snapped(origin.x()), snapped(origin.y())
        positions = {node: (x + at[0], y + at[1]) for node, at in layout.arrange(document.graph, nodes).items()}
        rects = {number: QRectF(*note["rect"]) for number, note in scene.notes.items()}
        held = {
            number: [card for card in scene.cards.values() if rect.contains(card.rect)]
            for number, rect in rects.items()
        }
        with document.gesture("Lay out"):
            document.edit("", lambda graph: edits.move(graph, positions))
            changes, shelf = {}, x
            for number in rects:
                if held[number] and scene.notes[number].get("kind") == "frame":
                    changes[number] = {"rect": _frame_around(around(held[number]))}
                elif whole:
                    width, height = scene.notes[number]["rect"][2:]
                    top = y - ROW_GAP - GRID - height
                    changes[number] = {"rect": [shelf, snapped(top), width, height]}
                    shelf += width + GRID
            document.edit("", lambda graph: edits.annotate(graph, changes))
        if whole:
            self.canvas.fit()

    def _align(self, axis: int, share: float) -> None:
        start, size = _span(around(self.canvas.graph_scene.cards[node] for node in self.selected()), axis)
        line = start + share * size
        moves = {node: _placed(rect, axis, line - share * _span(rect, axis)[1]) for node, rect in self._rects().items()}
        self.document.edit("Align", lambda graph: edits.move(graph, moves))

    def _spread(self, axis: int) -> None:
        rects = sorted(self._rects().items(), key=lambda item: _span(item[1], axis))
        start, size = _span(around(self.canvas.graph_scene.cards[node] for node, _ in rects), axis)
        gap = max((size - sum(_span(rect, axis)[1] for _, rect in rects)) / (len(rects) - 1), GRID)
        moves = {}
        for node, rect in rects:
            moves[node] = _placed(rect, axis, start)
            start += _span(rect, axis)[1] + gap
        self.document.edit("Space evenly", lambda graph: edits.move(graph, moves))

    def _frame(self) -> None:
        number = len(self.document.graph.listed("annotations"))
        frame = {"kind": "frame", "text": "Group", "rect": _frame_around(self.canvas.graph_scene.selection_bounds())}
        self.document.edit("Add frame", lambda graph: edits.annotate(graph, {number: frame}))
        self.canvas.edit_annotation(number)

    def _collapse(self) -> None:
        from stepwire.graph.editing.collapse import collapse

        document, nodes = self.document, self.selected()
        data, group = collapse(document.graph, nodes)
        moved = [(node, f"{group}/{node}") for node in nodes]
        document.edit("Collapse to subgraph", lambda graph: data, renamed=moved, selection=Selection((group,)))

    def _expand(self) -> None:
        from stepwire.graph.editing.expand import expand

        document, (group,) = self.document, self.selected()
        data, ids = expand(document.graph, group, document.graph_folder)
        moved, selection = [(f"{group}/{old}", new) for old, new in ids.items()], Selection(tuple(ids.values()))
        document.edit("Expand subgraph", lambda graph: data, renamed=moved, selection=selection, foreign=True)


def _frame_around(area: QRectF) -> list[int]:
    padded = area.adjusted(-GRID - 4, -FRAME_TITLE - 14, GRID + 4, GRID + 4).toAlignedRect()
    return [padded.x(), padded.y(), padded.width(), padded.height()]
