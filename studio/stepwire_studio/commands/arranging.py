"""The Arrange menu: layout, alignment, frames and subgraphs."""

from functools import partial

from stepwire.graph.editing import arranging, edits
from stepwire.graph.editing.arranging import ACROSS, DOWN
from stepwire.graph.registry import included_in
from stepwire_studio.actions import Action
from stepwire_studio.commands.group import Group
from stepwire_studio.document import Selection

_ALIGNMENTS = {
    "left": ("Left Edges", "align-horizontal-left", ACROSS, 0.0),
    "right": ("Right Edges", "align-horizontal-right", ACROSS, 1.0),
    "top": ("Tops", "align-vertical-top", DOWN, 0.0),
    "middle": ("Middles", "align-vertical-center", DOWN, 0.5),
    "bottom": ("Bottoms", "align-vertical-bottom", DOWN, 1.0),
}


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
                partial(self._spread, ACROSS),
                icon="distribute-horizontal-center",
            ),
            spread(
                "arrange.spread_down", "Even Gaps Down", partial(self._spread, DOWN), icon="distribute-vertical-center"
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

    def _lay_out(self) -> None:
        """The selection if it is several nodes, else everything."""
        whole = len(self.selected()) < 2
        nodes = self.document.graph.nodes if whole else self.selected()
        self.document.edit("Lay out", partial(arranging.lay_out, nodes=nodes, whole=whole))
        if whole:
            self.canvas.fit()

    def _align(self, axis: int, share: float) -> None:
        self.document.edit("Align", lambda graph: arranging.align(graph, self.selected(), axis, share))

    def _spread(self, axis: int) -> None:
        self.document.edit("Space evenly", lambda graph: arranging.spread(graph, self.selected(), axis))

    def _frame(self) -> None:
        graph, selection = self.document.graph, self.document.selection
        number, rect = (
            len(graph.listed("annotations")),
            arranging.frame_around(graph, selection.nodes, selection.annotations),
        )
        frame = {"kind": "frame", "text": "Group", "rect": rect}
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
