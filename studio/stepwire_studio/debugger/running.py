"""Starting runs: new ones, reruns, forks, one node alone, and old ones carried on."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QCheckBox

from stepwire.debug import forks
from stepwire.debug.breakpoints import Stops
from stepwire.debug.consent import Consent, consent_for
from stepwire.engine.calls import may_have_acted
from stepwire.engine.events import CallStarted
from stepwire.engine.spec import RunSpec
from stepwire.errors import GraphError, StepwireError, counted
from stepwire.graph.registry import type_in
from stepwire.graph.settings import RESERVED
from stepwire.graph.validation import parse_node
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError, with_value
from stepwire_studio import dialogs, inspector
from stepwire_studio.debugger import conversations, form_dialogs, setup_commands, stored, wording
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.inputs import declared_inputs

if TYPE_CHECKING:
    from stepwire.debug.child import Child
    from stepwire.debug.run_mirror import RunMirror

NOTICE = "run"
"""The banner that tells how a run went."""
SMALL_MODEL_TOLD = "told_of_small_model"


class Runner(QObject):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub, self._window = hub, hub.window
        self.parents: dict[str, RunMirror] = {}
        """By rerun, the run to compare it with when it ends."""
        hub.view_added.connect(self._attach)
        hub.window.tab_changed.connect(lambda: hub.window.dismiss(NOTICE))

    async def start(self, view: RunView, until: str | None = None) -> None:
        """`until` is a node to pause at. An empty one means the first step."""
        self._window.commit_typing()
        inputs: dict[str, Json] | None = {}
        if declared := declared_inputs(view.document.data):
            inputs = await self._ask_inputs(view, declared)
        if inputs is not None:
            spec = RunSpec(inputs=inputs, conversation=view.setup.conversation)
            await self.launch(view, spec, until=until, converse="if_used")

    async def _ask_inputs(self, view: RunView, declared: dict[str, dict[str, Json]]) -> dict[str, Json] | None:
        title, anew = f"Run {view.document.data.get('name') or view.document.title}", None
        if view.setup.remembers and (turns := len(await conversations.turns(view))):
            anew = QCheckBox(f"Begin a new conversation (this one has {counted(turns, 'turn')})")
        inputs = await form_dialogs.ask_inputs(self._window, title, declared, view.setup.inputs, below=anew)
        if inputs is not None:
            view.keep_inputs(declared, inputs)
            if anew and anew.isChecked():
                conversations.switch(view)
        return inputs

    async def launch(self, view: RunView, spec: RunSpec, do: str = "start", **more: Json) -> None:
        """Run the document as it is now, with the user's pins. `do` is the worker's request: `start` or `rerun`."""
        if (pins := await setup_commands.confirmed_pins(self._window, view)) is not None:
            spec.pins = pins
            # A pinned answer was given to some other question, so it must not approve what this run does.
            nodes = (type_in(view.document.node_at(address)) for address in pins)
            spec.ask_before_effects = any(node and node.asks_person for node in nodes)
            await self._begin(view, do, graph=view.document.data, path=str(view.path), spec=spec, **more)

    async def rerun(self, view: RunView, spec: RunSpec | None = None) -> None:
        """On the graph as it is now, reusing every answer whose request is the same."""
        self._window.commit_typing()
        if not (old := view.base):
            return await self.start(view)
        if old.server:
            raise EditError("That run belongs to a server. Run the graph here to rerun it.")
        if forks.ALONE in old.spec.labels:
            raise EditError("That run is of one node alone. Select the node in its graph, and run it alone again.")
        await self.stop(view)
        view, spec = stored.editable_view(self._hub, view, old), spec or RunSpec()
        declared = declared_inputs(view.document.data)
        if new := {name: key for name, key in declared.items() if "default" not in key and name not in old.spec.inputs}:
            if (inputs := await form_dialogs.ask_inputs(self._window, "New inputs", new, view.setup.inputs)) is None:
                return None
            spec.inputs = inputs
        self.parents[spec.id] = old
        try:
            return await self.launch(view, spec, "rerun", run=old.id)
        finally:
            if not (view.run and view.run.id == spec.id):
                self.parents.pop(spec.id, None)

    async def change_value(self, view: RunView, path: tuple[str | int, ...]) -> None:
        """In a run paused before a step the value changes in place. Anywhere else, the run is forked."""
        run, now, hold, state = view.run, view.now, view.hold, view.state
        if not (run and now) or view.alone:
            raise EditError("Run the whole graph to change its state.")
        part: Json = state
        for name in path:
            part = part[name]
        in_place = hold and not view.moment and hold.phase in ("before", "failure")
        place = f"{'after' if now.after else 'before'} {wording.step_path(now.step.step)}"
        text = f"A new run goes on from {place} with this value. This run stays as it is."
        text, verb = (f"The run goes on with this value, from {place}.", "Set") if in_place else (text, "Fork")
        key = str(path[0])
        if (new := await form_dialogs.ask_value(self._window, f"Change {key}", text, part, verb)) is REMOVE:
            return
        value = with_value(state, path, new)[key]
        if hold and in_place:
            await self._hub.command(view, "edit", values={key: value}, step=hold.step)
        else:
            await self._fork(view, run, forks.fork_with(run.trace, now, key, value))

    async def change_result(self, view: RunView) -> None:
        if (run := view.run) and (step := view.step):
            text = "A new run takes this as the step's result and goes on from there. This run stays as it is."
            title = f"Change the result of {wording.step_path(step.step)}"
            if (value := await form_dialogs.ask_value(self._window, title, text, step.result, "Fork")) is not REMOVE:
                await self._fork(view, run, RunSpec(results={step.step: value}))

    async def _fork(self, view: RunView, run: RunMirror, changes: RunSpec) -> None:
        await self.rerun(view, forks.without_overwrites(run, changes))

    async def run_alone(self, view: RunView, address: str) -> None:
        self._window.commit_typing()
        state, node = dict(view.state_for(address) or {}), parse_node(view.document.node_at(address))
        graph = view.document.graph_at(address.split("/")[:-1])
        declared = graph.data.get("state", {}) if graph else {}
        unset = sorted(node.reads().difference(state, RESERVED))
        keys = {name: declared.get(name, {}) for name in unset}
        if missing := {name: key for name, key in keys.items() if "default" not in key and "merge" not in key}:
            text = "No run has given these a value yet."
            given = await form_dialogs.ask_inputs(
                self._window, f"Run {node.id} alone", missing, view.setup.inputs, text
            )
            if given is None:
                return
            state |= given
        document, path, spec = forks.alone(view.document.data, view.path, address, state)
        # The run sees the memory of the conversation whose state it is given, and is deleted with that conversation.
        if (base := view.base) and not base.server and base.spec.graph_id:
            spec.conversation, document["id"] = base.spec.conversation, base.spec.graph_id
        elif node.needs_to_run().store or node.settings_with(names="graph"):
            spec.conversation = await conversations.current(view)
            document["id"] = await conversations.graph_id(view)
        await self._begin(view, "start", graph=document, path=str(path), spec=spec)

    async def resume(self, view: RunView, run: RunMirror | None = None, answers: dict[str, Json] | None = None) -> None:
        """Carry on `run`, by default the one in view. It goes on with the graph as it was when it began."""
        if not (run := run or view.run) or run.server:
            raise EditError("That run belongs to a server, and is resumed there.")
        if not answers and run is view.base is view.run and stored.is_edited_since(view, run):
            text = "Resuming uses the graph as it was, without your edits. A rerun uses them, and reuses the answers."
            buttons = ["Rerun", "Resume as It Was", "Cancel"]
            choice = await dialogs.ask(self._window, "The graph has changed since this run", text, buttons)
            if choice == "Rerun":
                await self.rerun(view)
            if choice != "Resume as It Was":
                return
        error = run.trace.ended and run.trace.ended.error
        if again := bool(error and error["kind"] == "unknown_outcome"):
            text = "These were begun and may have acted. Making them again could repeat that."
            calls = [wording.call_line(call) for call in _calls_in_doubt(run)]
            if await dialogs.ask(self._window, "Call again?", text, ["Cancel", "Call again"], calls) != "Call again":
                return
        # What runs is the graph as it was, so that is what must be trusted.
        view = stored.view_for(self._hub, run)
        await self._begin(view, "resume", run=run.id, answers=answers or {}, retry_unknown=again)

    async def answer(self, view: RunView, step: str, value: Json) -> None:
        if view.live:
            await self._hub.command(view, "answer", step=step, value=value)
        elif view.run and view.run.server and (remote := self._hub.remote):
            await remote.answer(view.run.id, step, value)
        else:
            await self.resume(view, answers={step: value})

    def consent_on_offer(self, view: RunView, step: str) -> Consent | None:
        """The standing consent that would answer a step's open question, if one can be given."""
        if not (run := view.run) or run.server or view.document.read_only:
            return None
        unanswered = (call.started for call in run.trace.by_id[step].calls.values() if not call.answer)
        found = next(filter(None, (consent_for(call, run.trace.program, run.spec) for call in unanswered)), None)
        address = found and view.address_now(found.at)
        return Consent(at=address, call=found.call) if found and address and view.document.node_at(address) else None

    async def allow_always(self, view: RunView, step: str) -> None:
        """A live run is sent the new consent, and then answers every question that it covers."""
        if consent := self.consent_on_offer(view, step):
            view.setup.consents = list(dict.fromkeys([*view.setup.consents, consent]))
            view.keep_setup()
            if not view.live:
                await self.answer(view, step, "yes")

    async def retry(self, view: RunView) -> None:
        """With the node's settings as they are now."""
        self._window.commit_typing()
        run, hold = view.run, view.hold
        if not (run and hold):
            return
        self._window.dismiss(NOTICE)
        node = view.document.node_at(view.address(run.trace.by_id[hold.step]))
        if run.server or not node:
            await self._hub.command(view, "retry", step=hold.step)
        elif await self._window.confirm_trust(view.tab):
            await self._hub.command(view, "mend", step=hold.step, node=node)

    async def stop(self, view: RunView) -> None:
        if view.starting:
            view.starting.cancel()
        elif view.live and (run := view.run) and run.client:
            await run.client.stop(run.id)
            view.refresh()

    async def _begin(self, view: RunView, do: str, **arguments: Json) -> None:
        """Send the request that starts a run to a child process, which is that run's until it ends."""
        if view.busy:
            raise EditError("This graph is running. Stop it first.")
        hub, view.starting = self._hub, asyncio.current_task()
        self._window.dismiss(NOTICE)
        view.refresh_soon()
        child = None
        try:
            if not await self._window.confirm_trust(view.tab):
                return
            child = hub.take_child()
            child.on_opened = partial(self._opened, view, "converse" in arguments)
            child.on_lost = partial(self._lost, view, child)
            child.on_over = lambda run: hub.give_back(child, run.left_tool_running)
            stops = Stops() if "spec" in arguments and forks.ALONE in arguments["spec"].labels else view.setup.stops
            await asyncio.gather(
                child.request("configure", stops=stops),
                child.request("allow", consents=view.setup.consents),
                child.request(do, **arguments),
            )
        except BaseException as error:
            if child:  # After anything but a refusal, such as a cancellation, the run may still start there.
                hub.give_back(child, spoilt=not isinstance(error, StepwireError))
            if not isinstance(error, GraphError):
                raise
            self._refuse(view, error)
        finally:
            view.starting = None
            if view.tab in hub.views and not self._window.closed.is_set():
                view.refresh_soon()

    def _refuse(self, view: RunView, error: GraphError) -> None:
        first, more = error.problems[0], len(error.problems) - 1
        show = partial(inspector.of(self._window).show_problem, view.tab, first)
        text = f"The graph cannot run yet. {first}" + (f" ({counted(more, 'more problem')})" if more else "")
        self._window.notify(text, "error", {"Show": show}, NOTICE)
        self._window.show_dock("problems")

    def _opened(self, view: RunView, converses: bool, run: RunMirror) -> None:
        if converses:
            view.note_conversation(run)
        view.show(run)
        self._hub.window.show_dock("timeline")
        self._window.show_dock("state")
        self._hub.runs_changed.emit()

    def _lost(self, view: RunView, child: Child, runs: list[RunMirror]) -> None:
        self._hub.give_back(child)
        for run in runs:
            self._window.spawn(self._explain_loss(view, run, None if child.killed else child.process.returncode))

    async def _explain_loss(self, view: RunView, run: RunMirror, code: int | None) -> None:
        run = await stored.fuller(run)
        if not (view.run and view.run.id == run.id):
            return
        view.show(run)
        if code is not None:
            steps = ", ".join(wording.step_path(step) for step in list(run.timeline.open)[-3:])
            text = f"The run's process crashed (code {code}){steps and f' during {steps}'}. Its answers are kept."
            self._window.notify(text, "error", {"Resume": partial(self.resume, view, run)}, NOTICE)

    def _attach(self, view: RunView) -> None:
        view.setup_changed.connect(partial(self._send_setup, view))

    def _send_setup(self, view: RunView) -> None:
        run = view.run
        if run and run.client and run.client is not self._hub.remote and not view.alone:
            setup = view.run_setup
            self._window.spawn(run.client.request("configure", stops=setup.stops))
            self._window.spawn(run.client.request("allow", consents=setup.consents))


def _calls_in_doubt(run: RunMirror) -> Iterator[CallStarted]:
    """The side effects that a resume with `retry_unknown` may make a second time."""
    for step in {step.position: step for step in run.timeline.cut_short}.values():
        for call in step.calls.values():
            if not call.started.idempotent and (
                not call.answer or (call.answer.error and may_have_acted(call.answer.error))
            ):
                yield call.started
