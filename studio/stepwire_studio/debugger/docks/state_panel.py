"""The state at the moment in view, with what has just changed, the run's outputs and the user's watches."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QVBoxLayout

from stepwire.debug.breakpoints import Breakpoint
from stepwire.debug.origins import recent_writers, source_of_output
from stepwire.debug.sources import Source
from stepwire.debug.timeline import Moment
from stepwire.engine.events import node_path, parent_of
from stepwire.errors import Failure, counted
from stepwire.graph.templates import MISSING, expression
from stepwire.journal.trace import TracedStep
from stepwire.values import Json, as_text
from stepwire.values.files import is_file
from stepwire.values.operations import Op
from stepwire_studio import theme
from stepwire_studio.debugger import setup_commands, wording
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.docks.value_sheet import citation_opener, save_and_tell
from stepwire_studio.debugger.docks.value_tree import Row, ValueTree, parts_of, path_text, search
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.debugger.viewers.file_viewer import show_file
from stepwire_studio.debugger.viewers.formats import Format, richer_format
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.forms.base import header, new_menu, rule
from stepwire_studio.forms.simple import Segments

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MOST_KEYS, _MOST_STREAMS, _TAIL = 100, 4, 140


class StatePanel(Panel):
    empty = "file-tree-outline", "No state yet", "Press Run (F5), then click a value to see who wrote it."

    wanted_width = 380

    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._runner = runner

    def has_content(self, view: RunView) -> bool:
        return view.now is not None

    def build(self, layout: QVBoxLayout) -> None:
        self.field = QLineEdit(placeholderText="Search, or Enter to watch", clearButtonEnabled=True)
        self.field.setAccessibleName("Search the state, or watch an expression")
        self.field.setToolTip("Type to search names and values. Press Enter to keep watching an expression.")
        self.field.addAction(theme.icon("magnify", "faint"), QLineEdit.ActionPosition.LeadingPosition)
        self.field.textChanged.connect(self.refresh)
        self.field.returnPressed.connect(self._watch_typed)
        self._side = Segments([(False, "Before"), (True, "After")])
        self._side.setToolTip("The state before the step in view, or after it")
        self._side.setFixedWidth(self.fontMetrics().horizontalAdvance("Before") * 2 + 40)
        self._side.edited.connect(self._choose_side)
        self.tree = ValueTree(self.hub.previews)
        self.tree.view_wanted.connect(self._view)
        self.tree.setAccessibleName("State")
        self.tree.itemClicked.connect(self._show_origin)
        self.tree.itemDoubleClicked.connect(self._open_or_change)
        self.tree.customContextMenuRequested.connect(self._offer)
        layout.addLayout(header(self.field, self._side))
        layout.addWidget(rule())
        layout.addWidget(self.tree, 1)

    def fill(self, view: RunView) -> None:
        run, now, state = view.run, view.now, view.state
        assert run and now
        self._side.set_value(now.after)
        if typed := self.field.text().strip():
            rows = search(state, typed)
            if typed not in state and not (evaluated := _watch(typed, state)).fault:
                rows.append(evaluated)
            return self.tree.show_rows(rows or [Row("watch", (typed,), typed, "Nothing matches", fault=True)])
        ended = run.trace.ended
        outputs = ended.outputs if ended and not view.moment else {}
        rows = [Row("output", (name,), name, value) for name, value in islice(outputs.items(), _MOST_KEYS)]
        for step, stream in islice(() if view.moment else run.streams.items(), _MOST_STREAMS):
            said = stream.text or stream.reasoning
            rows.append(
                Row("stream", (step,), wording.step_name(step), f"…{said[-_TAIL:]}" if len(said) > _TAIL else said)
            )
        rows += [_watch(source, state) for source in view.setup.watches]
        changes = {key: _change(run, key, step) for key, step in recent_writers(run.trace, now).items() if key in state}
        # What has just changed, and then the newest keys, are the ones most often wanted.
        keys = list(islice({**changes, **dict.fromkeys(reversed(state))}, _MOST_KEYS))
        rows += [Row("state", (key,), key, state[key], changes.get(key, "")) for key in keys]
        if len(state) > len(keys):
            rows += parts_of(Row("state", (), "", state))
        return self.tree.show_rows(rows)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.tree.current_row() if self.tree.hasFocus() else None
        if row and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._show_origin()
        elif row and row.kind == "watch" and event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._toggle_watch(str(row.path[0]))
        else:
            super().keyPressEvent(event)

    def _choose_side(self, after: bool) -> None:
        view = self.hub.front
        if view.now:
            view.go_to(Moment(view.now.step, after))

    def _watch_typed(self) -> None:
        if (source := self.field.text().strip()) and source not in self.hub.front.setup.watches:
            self._toggle_watch(source)
        self.field.clear()

    def _toggle_watch(self, source: str) -> None:
        view = self.hub.front
        watches = view.setup.watches
        if source in watches:
            watches.remove(source)
        else:
            watches.append(source)
        view.keep_setup()

    def _show_origin(self) -> None:
        view, row = self.hub.front, self.tree.current_row()
        if not (row and view.run and view.now) or row.stretch or row.kind == "watch":
            return
        if row.kind == "stream":
            self.hub.show_step(view, view.run.trace.by_id[str(row.path[0])])
        elif row.kind == "state":
            self.hub.show_writer(view, view.now, row.path)
        elif found := source_of_output(view.run.trace, str(row.path[0])):
            end, path = found
            if path:
                self.hub.show_writer(view, Moment(end, False), path)
            else:
                self.hub.show_step(view, end)

    def _view(self, row: Row) -> None:
        if is_file(row.value):
            self.hub.attempt(partial(show_file, self, Source(row.value)))
        else:
            self._show_in_full(row, richer_format(row.value) or Format.TEXT)

    def _show_in_full(self, row: Row, first: Format) -> None:
        opener = citation_opener(self.hub, self.hub.front.sources)
        self.hub.attempt(partial(show_value, self, path_text(row.path), row.value, first, opener))

    def _open_or_change(self) -> None:
        if (row := self.tree.current_row()) and not row.stretch and (is_file(row.value) or row.kind == "output"):
            self._view(row)
        else:
            self._change()

    def _change(self) -> None:
        if (row := self.tree.current_row()) and _is_editable(row):
            self.hub.attempt(partial(self._runner.change_value, self.hub.front, row.path))

    def _offer(self, at: QPoint) -> None:
        view, row = self.hub.front, self.tree.current_row()
        if not (row and view.now) or row.stretch:
            return
        menu, name = new_menu(self), path_text(row.path)
        if row.kind != "watch":
            menu.addAction("Show the Step That Wrote It", self._show_origin)
        menu.addAction("Show in Full", partial(self._show_in_full, row, Format.TEXT))
        if row.view:
            menu.addAction(row.view[1], partial(self._view, row))
        if is_file(row.value):
            menu.addAction("Save As…", partial(self.hub.attempt, partial(save_and_tell, self.hub, Source(row.value))))
        menu.addAction("Copy", lambda: QGuiApplication.clipboard().setText(as_text(row.value)))
        if _is_editable(row):
            menu.addSeparator()
            menu.addAction("Change…", self._change)
            if name not in view.setup.watches:
                menu.addAction("Watch", partial(self._toggle_watch, name))
            scope = node_path(parent_of(view.now.step.node_step.step))
            point = Breakpoint(at=f"{scope}/{row.path[0]}".lstrip("/"), when="change")
            menu.addAction("Stop When It Changes", partial(setup_commands.replace_breakpoint, view, point, point))
        elif row.path[0] in view.setup.watches and row.kind == "watch":
            menu.addAction("Stop Watching", partial(self._toggle_watch, str(row.path[0])))
        menu.popup(self.tree.viewport().mapToGlobal(at))


def _is_editable(row: Row) -> bool:
    return row.kind == "state" and not row.stretch and row.path[0] not in ("item", "index")


def _watch(source: str, state: dict[str, Json]) -> Row:
    try:
        return Row("watch", (source,), source, expression(source).render(lambda name: state.get(name, MISSING)))
    except Failure as failure:
        return Row("watch", (source,), source, failure.message.partition('": ')[2] or failure.message, fault=True)


def _change(run: RunMirror, key: str, step: TracedStep) -> str:
    own = [change for change in step.changes if change[0] == key]
    if not own:
        return "edited"
    if added := sum(1 if op == Op.APPEND else len(value) for _, op, value in own if op in (Op.APPEND, Op.EXTEND)):
        return f"+{counted(added, 'item')}"
    before = run.trace.value(step, key) if own[0][1] in (Op.SET, Op.SUM) else None
    if own[-1][1] == Op.SET and wording.plainly_same(before, own[-1][2]):
        return "same"
    return "new" if before is MISSING else "changed" if before is None else f"was {wording.one_line(before, 40)}"
