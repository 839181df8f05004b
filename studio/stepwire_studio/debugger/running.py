"""Starting runs: new ones, reruns, forks, one node alone, and old ones carried on."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject

from stepwire.debug import forks
from stepwire.debug.breakpoints import Stops
from stepwire.engine.calls import may_have_acted
from stepwire.engine.events import CallStarted
from stepwire.engine.spec import RunSpec
from stepwire.errors import ErrorInfo, GraphError, StepwireError, counted
from stepwire.graph.settings import RESERVED
from stepwire.graph.validation import parse_node
from stepwire.journal.trace import TracedStep
from stepwire.settings import default_model, is_small
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError, same, with_value
from stepwire_studio import dialogs, inspector
from stepwire_studio.debugger import form_dialogs, setup_commands, stored, wording
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView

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
        self._parents: dict[str, RunMirror] = {}
        """By rerun, the run to compare it with when it ends."""
        hub.view_added.connect(self._attach)
        hub.window.tab_changed.connect(lambda: hub.window.dismiss(NOTICE))

    async def start(self, view: RunView, until: str | None = None) -> None:
        self._window.commit_typing()
        inputs: dict[str, Any] | None = {}
        if declared := form_dialogs.declared_inputs(view.document.data):
            title = f"Run {view.document.data.get('name') or view.document.title}"
            inputs = await form_dialogs.ask_inputs(self._window, title, declared, view.setup.inputs)
            if inputs is None:
                return
            # An input that was left at its default keeps following the default.
            view.setup.inputs = {k: v for k, v in inputs.items() if not same(v, declared[k].get("default", REMOVE))}
            view.keep_setup()
        await self.launch(view, RunSpec(inputs=inputs or {}), until=until)

    async def launch(self, view: RunView, spec: RunSpec, do: str = "start", **more: Any) -> None:
        """Run the document as it is now, with the user's pins. `do` is the worker's request: `start` or `rerun`."""
        if (pins := await setup_commands.confirmed_pins(self._window, view)) is not None:
            spec.pins = pins
            await self._begin(view, do, graph=view.document.data, path=str(view.path), spec=spec, **more)

    async def rerun(self, view: RunView, spec: RunSpec | None = None) -> None:
        """On the graph as it is now, reusing every answer whose request is the same."""
        self._window.commit_typing()
        if not (old := view.base):
            return await self.start(view)
        if old.server:
            raise EditError("That run belongs to a server. Run the graph here to rerun it.")
        await self.stop(view)
        view, spec = stored.editable_view(self._hub, view, old), spec or RunSpec()
        declared = form_dialogs.declared_inputs(view.document.data)
        if new := {name: key for name, key in declared.items() if "default" not in key and name not in old.spec.inputs}:
            if (inputs := await form_dialogs.ask_inputs(self._window, "New inputs", new, view.setup.inputs)) is None:
                return None
            spec.inputs = inputs
        self._parents[spec.id] = old
        try:
            return await self.launch(view, spec, "rerun", run=old.id)
        finally:
            if not (view.run and view.run.id == spec.id):
                self._parents.pop(spec.id, None)

    async def change_value(self, view: RunView, path: tuple[str | int, ...]) -> None:
        """In a run paused before a step the value changes in place. Anywhere else, the run is forked."""
        run, now, hold, state = view.run, view.now, view.hold, view.state
        if not (run and now) or view.alone:
            raise EditError("Run the whole graph to change its state.")
        part: Any = state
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
            await self.rerun(view, forks.fork_with(run.trace, now, key, value))

    async def change_result(self, view: RunView) -> None:
        if step := view.step:
            text = "A new run takes this as the step's result and goes on from there. This run stays as it is."
            title = f"Change the result of {wording.step_path(step.step)}"
            if (value := await form_dialogs.ask_value(self._window, title, text, step.result, "Fork")) is not REMOVE:
                await self.rerun(view, RunSpec(results={step.step: value}))

    async def run_alone(self, view: RunView, address: str) -> None:
        self._window.commit_typing()
        state, node = dict(view.state_for(address) or {}), parse_node(view.document.node_at(address))
        graph = view.document.graph_at(address.split("/")[:-1])
        declared = graph.data.get("state", {}) if graph else {}
        unset = sorted(node.reads().difference(state, RESERVED))
        if missing := {name: key for name in unset if not {"default", "merge"} & set(key := declared.get(name, {}))}:
            text = "No run has given these a value yet."
            given = await form_dialogs.ask_inputs(
                self._window, f"Run {node.id} alone", missing, view.setup.inputs, text
            )
            if given is None:
                return
            state |= given
        document, path, spec = forks.alone(view.document.data, view.path, address, state)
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

    async def answer(self, view: RunView, step: str, value: Any) -> None:
        if view.live:
            await self._hub.command(view, "answer", step=step, value=value)
        elif view.run and view.run.server and (remote := self._hub.remote):
            await remote.answer(view.run.id, step, value)
        else:
            await self.resume(view, answers={step: value})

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

    async def _begin(self, view: RunView, do: str, **arguments: Any) -> None:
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
            child.on_opened, child.on_lost = partial(self._opened, view), partial(self._lost, view, child)
            child.on_over = lambda run: hub.give_back(child, run.left_tool_running)
            stops = Stops() if "spec" in arguments and forks.ALONE in arguments["spec"].labels else view.setup.stops
            await asyncio.gather(child.request("configure", stops=stops), child.request(do, **arguments))
        except BaseException as error:
            if child:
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
        text = f"The graph cannot run yet. {first}" + f" ({counted(more, 'more problem')})" * bool(more)
        self._window.notify(text, "error", {"Show": show}, NOTICE)
        self._window.show_dock("problems")

    def _opened(self, view: RunView, run: RunMirror) -> None:
        view.show(run)
        self._hub.make_room("timeline")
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
            text = f"The run's process crashed (code {code}){f' during {steps}' * bool(steps)}. Its answers are kept."
            self._window.notify(text, "error", {"Resume": partial(self.resume, view, run)}, NOTICE)

    def _attach(self, view: RunView) -> None:
        view.paused.connect(partial(self._paused, view))
        view.ended.connect(partial(self._ended, view))
        view.setup_changed.connect(partial(self._send_stops, view))

    def _send_stops(self, view: RunView) -> None:
        run = view.run
        if run and run.client and run.client is not self._hub.remote and not view.alone:
            self._window.spawn(run.client.request("configure", stops=view.run_stops))

    def _paused(self, view: RunView) -> None:
        if view is not self._hub.view:
            text = f"{view.document.title} has paused."
            self._window.notify(text, "info", {"Show": partial(self._window.show_tab, view.tab)}, NOTICE)
        elif view.hold and view.hold.error:
            self._window.show_dock("step")

    def _ended(self, view: RunView) -> None:
        hub, run = self._hub, view.run
        assert run
        hub.runs_changed.emit()
        parent, ended = self._parents.pop(run.id, None), run.trace.ended
        if view is not hub.view or run.server or not ended:
            return
        if view.alone and len(run.timeline.top) > 1:
            hub.show_step(view, run.timeline.top[1])
        elif ended.error:
            self._tell_of_failure(view, run, ended.error)
        elif run.timeline.usage.tokens:
            self._tell_of_small_model()
        if parent and ended.status != "stopped":
            hub.compare_wanted.emit(parent, run)

    def _tell_of_small_model(self) -> None:
        """Once, when its first answers are in. After that the toolbar says it."""
        if is_small(default_model()) and not self._window.memory.value(SMALL_MODEL_TOLD):
            self._window.memory.setValue(SMALL_MODEL_TOLD, True)
            self._window.notify(
                "The embedded model is small, and often wrong.",
                "info",
                {"Choose a model": inspector.of(self._window).open_settings},
                NOTICE,
            )

    def _tell_of_failure(self, view: RunView, run: RunMirror, error: ErrorInfo) -> None:
        step = run.trace.by_id.get(error.get("step", "")) or run.timeline.latest
        buttons: dict[str, Any] = {"Details": partial(self._show_failure, view, run, step)} if step else {}
        if error["kind"] == "unknown_outcome":
            buttons["Call again…"] = partial(self.resume, view, run)
        place = f"{error['node']} failed" if error.get("node") else "The run failed"
        self._window.notify(f"{place}: {error['message']}", "error", buttons, NOTICE)

    def _show_failure(self, view: RunView, run: RunMirror, step: TracedStep) -> None:
        if view.run is run and view.tab in self._hub.views:
            self._window.show_tab(view.tab)
            self._hub.show_step(view, step)


def _calls_in_doubt(run: RunMirror) -> Iterator[CallStarted]:
    """The side effects that a resume with `retry_unknown` may make a second time."""
    for step in {step.position: step for step in run.timeline.cut_short}.values():
        for call in step.calls.values():
            if not call.started.idempotent and (
                not call.answer or (call.answer.error and may_have_acted(call.answer.error))
            ):
                yield call.started
