"""One open graph: its data, the subgraph in view, the selection and the undo history.

`data` is never mutated. It may be invalid in any way, and may be handed to another thread as it is.

- The *scope* is the ids of the subgraph nodes that lead to the graph in view. `graph` and `edit` are about that graph.
- An *address* names a node from the top of the document, as in `group/fetch`.
- A *gesture* is any number of edits that make one undo step. Steps with the same `merge_key` in a row become one, which
  is how typing in a field is undone as a whole.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoStack

from stepwire.graph.editing import edits, forms, renames, wiring
from stepwire.graph.editing.card_size import Point
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.nesting import Level, descend, embedded
from stepwire.graph.editing.renames import Rename
from stepwire.graph.file import ONLY_DRAWN
from stepwire.values import Json
from stepwire.values.updates import EditError, JsonPath, same
from stepwire_studio.document.undo import Moment, Renames, Selection, Step, taken_back

_UNDO_LIMIT = 1000
_INDEXES_KEPT = 5


@dataclass(frozen=True)
class Change:
    nodes: frozenset[str] = frozenset()
    """Added, removed or edited."""
    edges: bool = False
    settings: bool = False
    reset: bool = False
    """Another graph is in view."""

    @property
    def affects_run(self) -> bool:
        return bool(self.nodes or self.edges or self.settings or self.reset)


def _difference(old: GraphIndex, new: GraphIndex) -> Change:
    nodes: set[str] = set()
    if old.nodes is not new.nodes:
        before = old.nodes.get
        nodes = {name for name, node in new.nodes.items() if before(name) is not node}
        nodes |= old.nodes.keys() - new.nodes.keys()
    keys = (old.data.keys() | new.data.keys()).difference(("nodes", "edges", *ONLY_DRAWN))
    settings = any(old.data.get(key) is not new.data.get(key) for key in keys)
    return Change(frozenset(nodes), old.edges is not new.edges, settings)


class Document(QObject):
    changed = Signal(object)
    selection_changed = Signal()
    scope_changed = Signal()
    renamed = Signal(str, str)
    key_renamed = Signal(str, str)
    path_changed = Signal(str)
    saved = Signal()
    status_changed = Signal()
    authored = Signal(object)
    """The user changed what the graph may reach: its tools, secrets or access. Carries the data as it was before."""

    def __init__(
        self, data: dict[str, Json], path: Path | None = None, *, folder: Path | None = None, read_only: bool = False
    ):
        super().__init__()
        self.data, self.path, self.read_only = data, path, read_only
        self.folder = path.parent if path else folder or Path.cwd()
        self.untitled_name = "Untitled"
        self.scope: tuple[str, ...] = ()
        self.selection = Selection()
        self.undo_stack = QUndoStack(self)
        self.undo_stack.setUndoLimit(_UNDO_LIMIT)
        self.undo_stack.cleanChanged.connect(self.status_changed)
        self._untitled_key = f"untitled:{uuid4().hex}"
        self.levels = [Level(GraphIndex(data), self.folder, None)]
        """The graphs from the top one down to the one in view."""
        self._recent: deque[list[Level]] = deque(maxlen=_INDEXES_KEPT)
        """The latest versions' levels, so that undoing and redoing a few edits need not index the graph again."""
        self._renames: list[Rename] | None = None
        self._typing_run = 0

    @property
    def title(self) -> str:
        return self.path.stem if self.path else self.untitled_name

    @property
    def key(self) -> str:
        return str(self.path) if self.path else self._untitled_key

    @property
    def modified(self) -> bool:
        return not self.undo_stack.isClean()

    @property
    def graph(self) -> GraphIndex:
        return self.levels[-1].graph

    @property
    def graph_folder(self) -> Path:
        return self.levels[-1].folder

    @property
    def graph_file(self) -> Path | None:
        """The file that holds the graph in view, if that is another than this document's."""
        return self.levels[-1].file

    @property
    def editable(self) -> bool:
        return not self.read_only and self.graph_file is None

    def address(self, node: str) -> str:
        return "/".join((*self.scope, node))

    def graph_at(self, scope: Sequence[str]) -> GraphIndex | None:
        if tuple(scope) == self.scope[: len(scope)]:
            return self.levels[len(scope)].graph
        levels = descend(self.data, self.folder, scope, self.levels)
        return levels[-1].graph if len(levels) > len(scope) else None

    def node_at(self, address: str) -> dict[str, Json] | None:
        *scope, node = address.split("/")
        graph = self.graph_at(scope)
        return graph.nodes.get(node) if graph else None

    def enter(self, scope: Sequence[str]) -> None:
        """View a subgraph. Coming out of one selects its node."""
        if (scope := tuple(scope)) != self.scope:
            came_from = self.scope[len(scope) : len(scope) + 1] if scope == self.scope[: len(scope)] else ()
            self._restore(Moment(self.data, scope, Selection(came_from)))

    def reread_subgraph(self) -> None:
        """The file of the subgraph in view may have been saved from another tab."""
        if self.graph_file:
            self._restore(Moment(self.data, self.scope, self.selection))

    def select(self, nodes: Iterable[str] = (), edges: Iterable[EdgeId] = (), annotations: Iterable[int] = ()) -> None:
        selection = self._existing(Selection(tuple(nodes), tuple(edges), tuple(annotations)))
        if selection != self.selection:
            self.selection = selection
            self.end_merge()
            self.selection_changed.emit()

    def mark_saved(self, path: Path) -> None:
        old_key, self.path, self.folder = self.key, path, path.parent
        self.levels = descend(self.data, self.folder, self.scope, self.levels)
        self.undo_stack.setClean()
        if old_key != self.key:
            self.path_changed.emit(old_key)
        self.status_changed.emit()
        self.saved.emit()

    @contextmanager
    def gesture(self, text: str, merge_key: Hashable = None) -> Iterator[None]:
        """Make one undo step of the edits inside, or none of them if one is refused."""
        if self._renames is not None:
            yield
            return
        before = Moment(self.data, self.scope, self.selection)
        renamed = self._renames = []
        try:
            yield
        except Exception:
            if self.data is not before.data:
                self._restore(before, taken_back(renamed))
            raise
        finally:
            self._renames = None
        if self.data is not before.data:
            key = None if merge_key is None else (self._typing_run, self.scope, merge_key)
            after = Moment(self.data, self.scope, self.selection)
            self.undo_stack.push(Step(text, (before, after), renamed, key, self._restore))

    def end_merge(self) -> None:
        """Make the next edit an undo step of its own, whatever its `merge_key`."""
        self._typing_run += 1

    def edit(
        self,
        text: str,
        change: Callable[[GraphIndex], dict[str, Json]],
        merge_key: Hashable = None,
        *,
        renamed: Iterable[tuple[str, str]] = (),
        keys: Iterable[tuple[str, str]] = (),
        selection: Selection | None = None,
        foreign: bool = False,
    ) -> None:
        """Edit the graph in view. `foreign` marks content that the user did not write here, such as a paste."""
        if not self.editable:
            where = f"kept in {self.graph_file.name}. Open that file" if self.graph_file else ""
            raise EditError(f"This graph is {where or 'the record of a run. Open its file'} to edit it.")
        old, before = self.graph, self.data
        if same(data := change(old), old.data):
            return
        moved = [Rename(self.address(was), self.address(now)) for was, now in renamed]
        moved += [Rename(self.address(was), self.address(now), of_key=True) for was, now in keys]
        root = embedded(self.levels, self.scope, data)
        self._commit(text, Moment(root, self.scope, selection or self.selection), moved, merge_key)
        if not foreign and any(old.data.get(key) is not data.get(key) for key in ("tools", "secrets", "access")):
            self.authored.emit(before)

    def replace(self, text: str, data: dict[str, Json], *, renamed: Renames = (), authored: bool = False) -> None:
        """Swap the whole document, as a step that can be undone. `authored`: the change is the user's own."""
        if not same(data, before := self.data):
            self._commit(text, Moment(data, self.scope, self.selection), renamed, None)
            if authored:
                self.authored.emit(before)

    def set_setting(self, node: str, path: JsonPath, value: Any, merge: bool = False) -> None:
        name = path if isinstance(path, str) else path[0]
        key = ("node", node, str(path)) if merge else None

        def change(graph: GraphIndex) -> dict[str, Json]:
            changed = GraphIndex(renames.set_setting_and_ports(graph, node, path, value), graph)
            return forms.with_forms_following(graph, changed, node)

        self.edit(f"Change {name} of {node}", change, key)

    def set_graph_setting(self, path: JsonPath, value: Any, merge: bool = False) -> None:
        name = path if isinstance(path, str) else path[0]
        key = ("graph", str(path)) if merge else None
        self.edit(f"Change the graph's {name}", lambda graph: edits.set_graph_setting(graph.data, path, value), key)

    def set_edge_setting(self, edge: EdgeId, path: JsonPath, value: Any, merge: bool = False) -> None:
        key = ("edge", edge, str(path)) if merge else None
        self.edit("Change wire", lambda graph: edits.set_edge_setting(graph, edge, path, value), key)

    def rename_node(self, old: str, new: str) -> None:
        selected = Selection(tuple(new if node == old else node for node in self.selection.nodes))
        keys = [(old, new)] if renames.owns_key(self.graph, old) else []
        change = partial(renames.rename_node, old=old, new=new)
        self.edit(f"Rename {old}", change, renamed=[(old, new)], keys=keys, selection=selected)

    def rename_key(self, old: str, new: str) -> None:
        with self.gesture(f"Rename {old}"):
            self.edit("", lambda graph: renames.rename_key(graph, old, new), keys=[(old, new)])
            if self.scope:
                around = renames.rename_input(self.levels[-2].graph, self.scope[-1], old, new)
                self.replace("", embedded(self.levels[:-1], self.scope[:-1], around))

    def rename_port(self, node: str, old: str, new: str, merge: bool = False) -> None:
        key = ("port", node) if merge else None
        self.edit("Rename port", lambda graph: renames.rename_port(graph, node, old, new), key)

    def order_inputs(self, node: str, order: Sequence[EdgeId]) -> None:
        self.edit(f"Reorder the inputs of {node}", lambda graph: edits.order_inputs(graph, node, order))

    def add_node(self, node_type: str, at: Point, **settings: Any) -> str:
        node = edits.fresh_name(settings.pop("id", node_type), self.graph.names())
        selection = Selection((node,))
        self.edit(f"Add {node}", lambda g: edits.add_node(g, node, node_type, at, settings), selection=selection)
        return node

    def add_edge(self, edge: EdgeId) -> None:
        self.edit("Connect", lambda graph: wiring.connect(graph, edge))

    def remove(self, nodes: Iterable[str] = (), edges: Iterable[EdgeId] = (), annotations: Sequence[int] = ()) -> None:
        with self.gesture("Delete"):
            self.edit("", lambda graph: edits.remove(graph, nodes, edges, annotations))
            if annotations:  # Their numbers now belong to others.
                self.select(self.selection.nodes, self.selection.edges)

    def _commit(self, text: str, moment: Moment, renamed: Renames, merge_key: Hashable) -> None:
        with self.gesture(text, merge_key):
            assert self._renames is not None
            self._renames += renamed
            self._restore(moment, renamed)

    def _existing(self, selection: Selection) -> Selection:
        graph = self.graph
        return Selection(
            tuple(filter(graph.nodes.__contains__, selection.nodes)),
            tuple(filter(graph.edges.__contains__, selection.edges)),
            tuple(number for number in selection.annotations if number in graph.annotations),
        )

    def _restore(self, moment: Moment, renamed: Renames = ()) -> None:
        old_graph, old_scope, old_selection = self.graph, self.scope, self.selection
        nearest = self.levels
        if moment.data is not self.data:
            nearest = next((levels for levels in self._recent if levels[0].graph.data is moment.data), nearest)
            self._recent.appendleft(self.levels)
        self.data = moment.data
        self.levels = descend(moment.data, self.folder, moment.scope, nearest)
        self.scope = moment.scope[: len(self.levels) - 1]
        self.selection = self._existing(moment.selection)
        for old, new, of_key in renamed:
            (self.key_renamed if of_key else self.renamed).emit(old, new)
        moved = self.scope != old_scope
        self.changed.emit(Change(reset=True) if moved else _difference(old_graph, self.graph))
        if moved:
            self.scope_changed.emit()
        if moved or self.selection != old_selection:
            self.selection_changed.emit()
