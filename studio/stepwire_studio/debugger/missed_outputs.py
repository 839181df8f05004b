"""Says so, with the fix, when a run finishes without an output that it could have had."""

from functools import partial

from PySide6.QtCore import QObject

from stepwire.graph import join_wording
from stepwire.graph.editing import joining
from stepwire.journal.skips import missed_outputs
from stepwire.journal.trace import TracedStep
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView

_NOTICE = "missed outputs"


class MissedOutputNotice(QObject):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub = hub
        self._told_of: object = None
        hub.changed.connect(self._follow)

    def _follow(self) -> None:
        """The notice belongs to the run in view, and goes with it."""
        view, window = self._hub.view, self._hub.window
        run = view.run if view and not view.alone else None
        finished = run.id if run and run.status == "finished" else None
        if finished == self._told_of:
            return
        self._told_of = finished
        window.dismiss(_NOTICE)
        if view and run and finished and run.timeline.cut_short and (missed := missed_outputs(run.trace)):
            join = missed[0].join
            buttons = {} if view.document.read_only else {join_wording.FIX_LABEL: partial(self._fix, view, join)}
            buttons["Details"] = partial(self._hub.show_step, view, join)
            window.notify("\n".join(one.message for one in missed), "warning", buttons, _NOTICE)

    def _fix(self, view: RunView, join: TracedStep) -> None:
        *scope, node = view.address(join).split("/")
        view.tab.reveal(view.address(join))
        if view.document.scope == tuple(scope):
            view.document.edit(join_wording.FIX_LABEL, partial(joining.run_with_any_branch, node=node))
            text = f"'{node}' now {join_wording.rule(join_wording.FIX)}."
            self._hub.window.notify(text, "info", {"Rerun": self._hub.window.action("debug.rerun").trigger}, _NOTICE)
