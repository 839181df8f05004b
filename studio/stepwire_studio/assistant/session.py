"""One tab's conversation with the Assistant, and the change that it proposes.

The document is never touched before `accept`, so the user may go on editing it. A *draft* is the Assistant's version of
the document as it was at the request, its *base*. The *proposal* is that draft merged with the document as it is now.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from stepwire.errors import StepwireError
from stepwire.graph.editing.changes import Changes, changes
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.merging import merge
from stepwire.graph.editing.powers import powers
from stepwire.graph.editing.renames import Rename
from stepwire.graph.file import Document
from stepwire.settings import LOCAL, default_model, load_settings
from stepwire.values import Json
from stepwire.values.messages import message
from stepwire.values.updates import EditError
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import NOTICE
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.authoring.assistant import Focus, Outcome
    from stepwire.debug.child import Child
    from stepwire.debug.run_mirror import RunMirror

FIX_REQUEST = "Why did this run fail? Fix it."
_REDRAW_MILLISECONDS = 50


def has_strong_model() -> bool:
    """No embedded model can draft a graph. Settings that cannot be read are reported when a request is sent."""
    with suppress(StepwireError):
        return not load_settings().profile(default_model()).model.startswith(LOCAL)
    return True


@dataclass
class Turn:
    request: str
    run: RunMirror | None = None
    error: str = ""
    is_over: bool = False
    verdict: Literal["accepted", "rejected"] | None = None


class Proposal(NamedTuple):
    before: GraphIndex
    after: GraphIndex
    changes: Changes
    conflicts: list[str]
    """Where the user has changed the same thing meanwhile. Their version stays."""
    renames: list[Rename]
    new_powers: list[str]
    outcome: Outcome


class Session(QObject):
    changed = Signal()
    node_chosen = Signal(str)

    def __init__(self, hub: Hub, view: RunView) -> None:
        super().__init__(view)
        self._hub, self.view, self._document = hub, view, view.document
        self.turns: list[Turn] = []
        self.proposal: Proposal | None = None
        self.chosen = ""
        """The node of the proposal that the user is looking at."""
        self.awaited_powers: list[str] = []
        """The powers for which the run under way awaits the user's trust."""
        self._history: list[Json] = []
        self._base = self._document.data
        self._outcome: Outcome | None = None
        self._renames: list[Rename] = []
        """Those that lead from the base to the draft, over all the requests that made it."""
        self._child: Child | None = None
        self._is_closed = False
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._redraw.timeout.connect(self._update)
        self._document.changed.connect(self._follow_document)

    @property
    def busy(self) -> bool:
        return bool(self.turns) and not self.turns[-1].is_over

    async def send(self, request: str, looking_at: RunView | None = None) -> None:
        """A request while a change is proposed goes on from that change."""
        if self.busy:
            raise EditError("The Assistant is still working. Wait for it, or stop it.")
        self._hub.window.commit_typing()
        self._update()
        draft = self.proposal.after.data if self.proposal else self._document.data
        earlier_renames = self.proposal.renames if self.proposal else []
        base, focus = self._document.data, self._focus(looking_at or self.view)
        self.turns.append(turn := Turn(request))
        self._hub.window.dismiss(NOTICE)
        self._update()
        child = self._process_for(turn)
        try:
            place = {"path": str(self.view.path), "is_saved": self._document.path is not None}
            allowed = self._allowed(draft)
            await child.request(
                "assist", request=request, history=self._history, graph=draft, powers=allowed, focus=focus, **place
            )
            await self._await_end(turn, child)
            outcome = await child.request("outcome")
            self._outcome, self._base = outcome, base
            self._renames = [*earlier_renames, *map(Rename._make, outcome["renames"])]
        except StepwireError as error:
            turn.error = "" if child.killed else str(error)
        finally:
            self._end(turn)

    async def stop(self) -> None:
        """What it has drafted so far is still proposed."""
        if self.busy and (child := self._child):
            if run := self.turns[-1].run:
                await child.stop(run.id)
            else:
                child.close()

    async def answer_trust(self, is_willing: bool) -> None:
        """Put the trust question about the draft, and let the run go on with the answer."""
        child, run = self._child, self.turns[-1].run
        if not (child and run and run.waiting):
            return
        step, draft = run.waiting[0]["step"], (await child.request("outcome"))["graph"]
        is_allowed = is_willing and await self._hub.window.files.confirm_trust(self.view.tab, draft)
        if run.going and run.waiting:
            await child.request("trust", powers=self._allowed(draft))
            await child.request("answer", run=run.id, step=step, value="yes" if is_allowed else "no")

    async def accept(self) -> None:
        self._hub.window.commit_typing()
        self._update()
        asked = self.proposal
        if (
            asked
            and asked.new_powers
            and not await self._hub.window.files.confirm_trust(self.view.tab, asked.after.data)
        ):
            return
        self._update()  # The file may have changed while the question was open.
        if (proposal := self.proposal) and not self.busy:
            self._settle("accepted")
            self._document.replace("The Assistant's change", proposal.after.data, renamed=proposal.renames)

    def reject(self) -> None:
        if self.proposal and not self.busy:
            self._settle("rejected")

    def choose(self, node: str) -> None:
        self.chosen = node
        self.node_chosen.emit(node)
        self.changed.emit()

    def begin_anew(self) -> None:
        if not (self.busy or self.proposal):
            self.turns, self._history = [], []
            self._update()

    def renew_process(self) -> None:
        if self._child and not self.busy:
            self._child.close()

    def close(self) -> None:
        self._is_closed = True
        self._redraw.stop()
        if self._child:
            self._child.close()

    def _focus(self, view: RunView) -> Focus:
        document, step = self._document, view.inspected
        return {
            "selection": [document.address(node) for node in document.selection.nodes],
            "run": view.run.id if view.run else None,
            "step": step.step if step else None,
            "last_change": self.turns[-1].verdict if self.turns else None,
        }

    def _allowed(self, draft: Document) -> list[str]:
        pending = self.view.tab.trust.pending(draft)
        return [power.description for power in powers(draft, self._document.folder) if power not in pending]

    def _process_for(self, turn: Turn) -> Child:
        from stepwire.debug.child import Child

        def opened(run: RunMirror) -> None:
            turn.run, run.on_change = run, self._update_soon

        if not (self._child and self._child.connected):
            self._child = Child("stepwire.authoring.assistant_worker")
        self._child.on_opened = opened
        return self._child

    async def _await_end(self, turn: Turn, child: Child) -> None:
        """The run's only question is for trust, which the user may have given before."""
        run = turn.run
        assert run
        while run.going:
            await run.until(lambda: run.waiting)
            if run.going:
                pending = self.view.tab.trust.pending((await child.request("outcome"))["graph"])
                self.awaited_powers = [power.description for power in pending]
                self._update()
                if not pending:
                    await self.answer_trust(True)
                await run.until(lambda: not run.waiting)
                self.awaited_powers = []

    def _end(self, turn: Turn) -> None:
        turn.is_over, self.awaited_powers = True, []
        if self._is_closed:
            return
        ended = turn.run.trace.ended if turn.run else None
        if ended and ended.status == "finished":
            self._history = ended.outputs["history"]
        else:
            turn.error = ended.error["message"] if ended and ended.error else turn.error
            self._history = [*self._history, message("user", turn.request), message("assistant", "(I was cut short.)")]
            self.renew_process()  # A tool of the draft may still be running in it.
        self._hub.runs_changed.emit()
        self._update()

    def _settle(self, verdict: Literal["accepted", "rejected"]) -> None:
        self.turns[-1].verdict, self._outcome = verdict, None
        self._update()

    def _follow_document(self) -> None:
        if self._outcome:
            self._update_soon()

    def _update_soon(self) -> None:
        if not (self._is_closed or self._redraw.isActive()):
            self._redraw.start()

    def _update(self) -> None:
        known, outcome = self.proposal, self._outcome
        if not (known and known.outcome is outcome and known.before.data is self._document.data):
            self.proposal = outcome and self._proposal_from(outcome)
            self._outcome = self.proposal.outcome if self.proposal else None
        self.changed.emit()

    def _proposal_from(self, outcome: Outcome) -> Proposal | None:
        """None if the draft brings nothing."""
        document = self._document
        data, conflicts = merge(self._base, document.data, outcome["graph"])
        before, after = GraphIndex(document.data), GraphIndex(data)
        if not ((found := changes(before, after)) or conflicts):
            return None
        old = powers(document.data, document.folder)
        new_powers = [power.description for power in powers(data, document.folder) if power not in old]
        renames = [rename for rename in self._renames if rename.old not in conflicts]
        return Proposal(before, after, found, conflicts, renames, new_powers, outcome)
