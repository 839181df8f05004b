"""Running graphs from Python. Each blocking function has a twin with an `a` in front, to be awaited."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, TypeVar, Unpack

from stepwire import conversations, launch
from stepwire.engine.events import Event
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec
from stepwire.errors import Failure, UsageError
from stepwire.files.inputs import may_hold_files
from stepwire.graph.node_paths import check_nodes
from stepwire.graph.program import Functions, Program, load_program
from stepwire.journal.store import default_journal
from stepwire.values import Json, to_value
from stepwire.values.requests import Audience

if TYPE_CHECKING:
    from stepwire.journal.questions import ListedQuestion
    from stepwire.journal.report import StepReport

T = TypeVar("T")
Tools: TypeAlias = Functions | Iterable[Callable[..., object]]
"""Functions that a graph's nodes may call: by the names given, or by their own."""
GraphSource: TypeAlias = Program | str | os.PathLike[str]


class Watcher(Protocol):
    """Such as `stepwire.Telemetry`."""

    def watch(self, run: Run) -> None: ...


class Watching(TypedDict, total=False):
    on_event: Callable[[Event], None]
    """Is told each event. It must be quick, and must not change the event's values."""
    telemetry: Watcher


class RunOptions(Watching, total=False):
    conversation: str | None
    model: str | None
    record: bool
    """False keeps no journal, so the run cannot be resumed or traced."""
    mocks: Mapping[str, object]
    """By node, a result to give without running it."""


class ResumeOptions(Watching, total=False):
    graph: GraphSource
    """Supplies the Python functions and flows that the run's graph was given."""
    retry_unknown: bool


class RerunOptions(Watching, total=False):
    graph: GraphSource
    """By default, the run's graph file as it is now."""
    from_step: str
    values: Mapping[str, object]
    """Put in the state before `from_step`, or at the start."""
    allow_effects: bool
    model: str


def load(path: str | os.PathLike[str], tools: Tools = ()) -> Program:
    """Read a graph file, or raise GraphError."""
    return load_program(Path(path), by_name(tools))


async def arun(graph: GraphSource, inputs: Mapping[str, object] | None = None, **options: Unpack[RunOptions]) -> Result:
    """A run that fails gives a Result too. UsageError means that nothing ran. Cancelling stops the run."""
    return await _watched(await _start(graph, inputs, options), options).execute()


def run(graph: GraphSource, inputs: Mapping[str, object] | None = None, **options: Unpack[RunOptions]) -> Result:
    return blocking(arun(graph, inputs, **options))


def stream(
    graph: GraphSource,
    inputs: Mapping[str, object] | None = None,
    *,
    attended: bool = False,
    **options: Unpack[RunOptions],
) -> Stream:
    """Use it as `async with stepwire.stream(...) as run: async for event in run: ...`.

    An `attended` run stays alive until each question has its `answer`. Any other ends as waiting.
    """
    return Stream(lambda: _start(graph, inputs, options), options, attended)


async def aresume(run: str, answers: Mapping[str, object] | None = None, **options: Unpack[ResumeOptions]) -> Result:
    """Carry on a run that waits, failed or was stopped. `answers` are by step or by node."""
    _check_options(options, ResumeOptions)
    functions = _program(options["graph"]).functions if "graph" in options else None
    made = await launch.resume(run, answers, retry_unknown=options.get("retry_unknown", False), functions=functions)
    return await _watched(made, options).execute()


def resume(run: str, answers: Mapping[str, object] | None = None, **options: Unpack[ResumeOptions]) -> Result:
    return blocking(aresume(run, answers, **options))


async def arerun(run: str, **options: Unpack[RerunOptions]) -> Result:
    """A new run from an old one's inputs, which reuses each answer whose request is the same."""
    _check_options(options, RerunOptions)
    changes = RunSpec(from_step=options.get("from_step"), model=options.get("model"))
    changes.allow_effects = options.get("allow_effects", False)
    program = _program(options["graph"]) if "graph" in options else None
    made = await launch.rerun(run, changes, values=_values(options.get("values", {}), but_files=True), program=program)
    return await _watched(made, options).execute()


def rerun(run: str, **options: Unpack[RerunOptions]) -> Result:
    return blocking(arerun(run, **options))


def trace(run: str, *, full: bool = False) -> list[StepReport]:
    """What each step of a recorded run read, asked, got and wrote."""
    from stepwire.journal.report import step_reports, stored_trace

    return list(step_reports(stored_trace(default_journal().open(run)), full=full))


def questions(*, audience: Audience | None = None, limit: int | None = None) -> list[ListedQuestion]:
    """What waits for a person, across all runs, oldest first. Answer one with `resume(run, {step: answer})`."""
    from stepwire.journal.questions import Among, waiting_questions

    return waiting_questions(default_journal(), Among(audience), -1 if limit is None else limit)


async def alist_conversations(graph: GraphSource | None = None) -> list[conversations.Conversation]:
    """Those of one graph, or of every graph. The latest comes first."""
    return await conversations.list_conversations(None if graph is None else _program(graph))


def list_conversations(graph: GraphSource | None = None) -> list[conversations.Conversation]:
    return blocking(alist_conversations(graph))


async def adelete_conversation(graph: GraphSource | None, conversation: object) -> conversations.Deleted:
    """Delete a conversation of one graph, or with None of every graph, with its runs, its keys and its memory."""
    return await conversations.delete_conversation(None if graph is None else _program(graph), str(conversation))


def delete_conversation(graph: GraphSource | None, conversation: object) -> conversations.Deleted:
    return blocking(adelete_conversation(graph, conversation))


class Stream:
    """A run whose events are read as they happen. Leaving the `async with` block early stops the run."""

    def __init__(self, start: Callable[[], Awaitable[Run]], options: Watching, attended: bool) -> None:
        self._start, self._options, self._attended = start, options, attended
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()

    async def __aenter__(self) -> Stream:
        self._run = _watched(await self._start(), self._options)
        self._run.listen(self._events.put_nowait)
        self._run.attended = self._attended
        self._task = asyncio.create_task(self._run.execute())
        self._task.add_done_callback(lambda _: self._events.put_nowait(None))
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._task.done():
            self._run.stop()
        await self._task

    async def __aiter__(self) -> AsyncIterator[Event]:
        if "_task" not in vars(self):
            raise UsageError(
                "Enter the stream first: `async with stepwire.stream(...) as run: async for event in run:`."
            )
        while not (self._task.done() and self._events.empty()):
            if (event := await self._events.get()) is not None:
                yield event

    @property
    def id(self) -> str:
        return self._run.id

    @property
    def result(self) -> Result:
        """Once the events have ended, or the block has been left."""
        return self._task.result()

    def answer(self, step: str, value: object) -> None:
        """Answer a `Waiting` event."""
        self._run.answer(step, value)


def by_name(tools: Tools) -> Functions:
    return tools if isinstance(tools, Mapping) else {function.__name__: function for function in tools}


def _program(graph: GraphSource) -> Program:
    return graph if isinstance(graph, Program) else load(graph)


async def _start(graph: GraphSource, inputs: Mapping[str, object] | None, options: RunOptions) -> Run:
    _check_options(options, RunOptions)
    program = _program(graph)
    spec = RunSpec(inputs=program.unaliased(inputs or {}), model=options.get("model"))
    if (conversation := options.get("conversation")) is not None:
        spec.conversation = str(conversation)  # Often a UUID, or the number of a chat.
    if mocks := options.get("mocks"):
        spec.pins = _values(mocks)
        check_nodes(program, spec.pins, "mock")
    return await launch.start(program, spec, record=options.get("record", True))


def _check_options(options: Mapping[str, object], known: Any) -> None:
    if unknown := options.keys() - known.__optional_keys__:
        raise TypeError(
            f"There is no option '{min(unknown)}'. Choose from: {', '.join(sorted(known.__optional_keys__))}."
        )


def _values(given: Mapping[str, object], *, but_files: bool = False) -> dict[str, Json]:
    try:
        return {
            name: value if but_files and may_hold_files(value, None) else to_value(value)
            for name, value in given.items()
        }
    except Failure as failure:
        raise UsageError(failure.message) from None


def _watched(run: Run, options: Watching) -> Run:
    if listener := options.get("on_event"):
        run.listen(listener)
    if telemetry := options.get("telemetry"):
        telemetry.watch(run)
    return run


def blocking(work: Coroutine[Any, Any, T]) -> T:
    """Where an event loop is running already, as in a notebook, the work gets a thread with a loop of its own."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    return asyncio.run(work)


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    task, ended = loop.create_task(work), Future[None]()

    def carry() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            ended.set_result(None)

    threading.Thread(target=carry, name="stepwire-run", daemon=True).start()
    try:
        ended.result()
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # The run has just ended.
            loop.call_soon_threadsafe(task.cancel)
        ended.result()
        raise
    return task.result()
