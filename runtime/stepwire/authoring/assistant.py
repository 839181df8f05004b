"""The Assistant is the graph in `assistant.json`. This gives it its tools, for one request about one draft.

Its agent has the `Toolbox`. Two more tools serve its other nodes: `look` tells the agent how things stand, and `review`
sends it back to a draft that it left broken or untried, or has the user asked for trust.
"""

from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from stepwire import launch
from stepwire.authoring import guide, reports
from stepwire.authoring.draft import Draft
from stepwire.authoring.toolbox import Toolbox
from stepwire.engine.events import RunStatus
from stepwire.engine.labels import Labels
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.editing.renames import Rename
from stepwire.graph.file import Document, read_document
from stepwire.graph.program import Functions, build_program
from stepwire.journal.report import stored_trace
from stepwire.services.tools.declare import idempotent
from stepwire.values import Json


class Focus(TypedDict):
    """What the user is looking at."""

    selection: list[str]
    run: str | None
    step: str | None
    last_change: Literal["accepted", "rejected"] | None
    """What they did with the Assistant's change since their last request."""


class Outcome(TypedDict):
    """The draft, and what is known of it whatever the model says."""

    graph: Document
    renames: list[Rename]
    errors: int
    warnings: int
    trial: str | None
    """The latest run of the draft as it is now."""
    trial_status: RunStatus | None


class Review(TypedDict):
    next: Literal["trust", "again", "done"]
    request: str
    """What the agent is told if it goes on."""


def own_graph() -> Document:
    return read_document(Path(__file__).with_name("assistant.json"))


class Assistant:
    def __init__(self, draft: Draft, focus: Focus) -> None:
        self.draft, self._focus, self._toolbox = draft, focus, Toolbox(draft)
        self._first = draft.graph
        self._reminders_given: set[str] = set()

    def tools(self) -> Functions:
        return {**self._toolbox.tools(), "look": self.look, "review": self.review}

    async def start(self, request: str, history: list[Json]) -> Run:
        program = build_program(own_graph(), functions=self.tools())
        inputs = {"request": request, "history": history, "guide": guide.whole_guide()}
        return await launch.start(program, RunSpec(inputs=inputs, labels=Labels(assistant=True)))

    def outcome(self) -> Outcome:
        graph, trial = self.draft.graph, self._toolbox.last_trial
        problems = self._toolbox.problems(graph, self.draft.path)
        errors = sum(problem.severity == "error" for problem in problems)
        trial = trial if trial and trial.trace.program.document is graph else None
        return Outcome(
            graph=graph,
            renames=self._toolbox.renames,
            errors=errors,
            warnings=len(problems) - errors,
            trial=trial.run if trial else None,
            trial_status=trial.trace.ended.status if trial and trial.trace.ended else None,
        )

    @idempotent
    async def look(self) -> str:
        """How the draft stands, and what the user is looking at."""
        draft, focus = self.draft, self._focus
        parts = [
            f"The open graph, {draft.path.name}, with your edits so far:\n{await self._toolbox.read(draft.path.name)}"
        ]
        if not draft.is_saved:
            parts.append(
                "It is not saved yet, so it has no folder. For Python tools, the user must save it beside them."
            )
        if focus["last_change"]:
            parts.append(f"The user {focus['last_change']} your last change.")
        if focus["selection"]:
            parts.append(f"The user has selected: {', '.join(focus['selection'])}.")
        if focus["run"]:
            parts.append(self._run_on_show(focus["run"], focus["step"]))
        return draft.for_model("\n\n".join(parts))

    def _run_on_show(self, run: str, step: str | None) -> str:
        try:
            stored = self.draft.open_run(run)
        except UsageError:
            return "The user is looking at a run from elsewhere, which you cannot read."
        text = reports.trace_text(stored.id, stored.spec.inputs, stored_trace(stored))
        return f"The user is looking at this run{f', at step {step}' if step else ''}:\n{text}"

    @idempotent
    async def review(self) -> Review:
        """What is left to do, now that the agent has answered. It is reminded of each thing once."""
        draft, outcome = self.draft, self.outcome()
        awaited, draft.awaits_trust = draft.awaits_trust, False
        is_untried = draft.graph is not self._first and not outcome["errors"] and not outcome["trial"]
        if draft.pending() and (awaited or is_untried):
            return Review(next="trust", request="The user has allowed it. Go on, and try your work.")
        reminder = ""
        if draft.graph is not self._first and outcome["errors"]:
            reminder = "The draft still has errors. Mend them, or tell the user what you need in order to."
        elif is_untried:
            reminder = "You have not run the draft since your last edit. Try it now, then answer the user again."
        if not reminder or reminder in self._reminders_given:
            return Review(next="done", request="")
        self._reminders_given.add(reminder)
        return Review(next="again", request=reminder)
