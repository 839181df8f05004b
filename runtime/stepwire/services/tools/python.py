"""Python functions as tools: those that a program hands over, those in a graph's tool files, and those built in."""

from __future__ import annotations

import inspect
from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from types import AsyncGeneratorType, CoroutineType, ModuleType
from typing import Any

from pydantic_core import ValidationError, to_json

from stepwire.errors import Failure
from stepwire.files import files_of
from stepwire.services.service import Attempt
from stepwire.services.tools import printing
from stepwire.services.tools.faults import failure_of
from stepwire.services.tools.file_arguments import FileArguments
from stepwire.services.tools.importer import Package
from stepwire.services.tools.loops import Measured, ToolLoop
from stepwire.services.tools.printing import Printed
from stepwire.services.tools.results import collected
from stepwire.services.tools.signature import Signature, documented
from stepwire.services.tools.sources import Sources
from stepwire.services.tools.stateless import is_stateless
from stepwire.services.tools.threads import Outcome, in_thread
from stepwire.services.tools.tool import Tool, ToolInfo, set_up
from stepwire.services.tools.versions import file_version, function_version
from stepwire.values import MAX_ITEMS, Json, JsonSchema
from stepwire.values.files import files_in

_MOST_REMEMBERED = 256


class FunctionTool(Tool):
    def __init__(
        self, function: Callable[..., Any], *, takes_attempt: bool = False, loop: ToolLoop | None = None
    ) -> None:
        """Without a `loop`, an async function runs on the loop of the run."""
        self.function, self._takes_attempt, self._loop = function, takes_attempt, loop
        self.idempotent = getattr(function, "idempotent", False) is True
        self._is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function, self._takes_attempt)

    @cached_property
    def _documented(self) -> tuple[str, JsonSchema]:
        return documented(self.signature.docstring, self.signature.schema())

    def info(self, name: str) -> ToolInfo:
        return ToolInfo(name, *self._documented, self.idempotent)

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        return self.info(name)

    async def call(self, args: dict[str, Json], attempt: Attempt) -> object:
        # By way of JSON, which also gives the tool a copy that shares nothing with the state.
        data = to_json(args)
        if self._takes_attempt or b'"sha256"' not in data or not any(files_in(args)):
            return await self._call(self._validated(data, attempt), attempt)
        with closing(FileArguments(files_of(attempt.call), self.signature.schema())) as files:
            with attempt.untimed():
                data = to_json(await in_thread(partial(files.for_validation, args)).result())
            return await self._call(files.with_contents(self._validated(data, attempt)), attempt)

    def _validated(self, data: bytes, attempt: Attempt) -> dict[str, Any]:
        signature = self.signature
        attempt.timeout.restart()  # Building that, at the first call, is not the tool's time.
        try:
            named: dict[str, Any] = signature.validate(data)
        except ValidationError as error:
            raise Failure("arguments", signature.faults(error, attempt.services.secrets.hide)) from None
        return named

    async def _call(self, named: dict[str, Any], attempt: Attempt) -> object:
        signature = self.signature
        leading: list[object] = [attempt] if self._takes_attempt else []
        if signature.positional:
            leading += [named.pop(one.name, one.default) for one in signature.positional]
        work = partial(self.function, *leading, **named)
        with UsersCode(attempt):
            if self._is_async:
                return await self._on_loop(work, attempt)
            value = await in_thread(partial(_called, work, attempt)).result()
            if isinstance(value, CoroutineType | AsyncGeneratorType):  # As from an async function's plain decorator.
                attempt.timeout.restart()
                return await self._on_loop(lambda: value, attempt)
            return value

    def _on_loop(self, work: Callable[[], object], attempt: Attempt) -> Awaitable[object]:
        if self._loop is None:
            return Measured(_awaited(work, attempt), attempt.timeout)
        return self._loop.run(partial(_awaited, work, attempt), attempt, partial(is_stateless, self.function))


def _called(work: Callable[[], object], attempt: Attempt) -> object:
    """The clock is stopped on the tool's own thread, since the run's loop may be slow to hear of the result."""
    try:
        return collected(work(), files_of(attempt.call))
    except StopIteration as error:  # No coroutine may raise it.
        raise RuntimeError("the tool raised StopIteration") from error
    finally:
        attempt.timeout.stop()


async def _awaited(work: Callable[[], object], attempt: Attempt) -> object:
    """What the work's coroutine or async generator gives."""
    value = work()
    while isinstance(value, CoroutineType):
        value = await value
    if not isinstance(value, AsyncGeneratorType):
        return collected(value, files_of(attempt.call))
    items = []
    async for item in value:
        items.append(item)
        if len(items) > MAX_ITEMS:
            break
    return collected(items, files_of(attempt.call))


class UsersCode:
    """A block whose printed text is recorded with the call, and whose exceptions become Failures."""

    def __init__(self, attempt: Attempt, message_prefix: str = "") -> None:
        self._attempt, self._prefix, self._printed = attempt, message_prefix, Printed()

    def __enter__(self) -> None:
        printing.divert()
        self._token = printing.current.set(self._printed)
        printing.running.add(self._printed)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        printing.running.discard(self._printed)
        printing.current.reset(self._token)
        if self._printed.size:
            self._printed.record(self._attempt)
        if error is not None and not isinstance(error, CancelledError | GeneratorExit):
            raise failure_of(error, self._attempt, self._prefix) from None


_handed: dict[int, FunctionTool] = {}


def handed_tool(function: Callable[..., object]) -> FunctionTool:
    """The tool for a function that was handed over from Python. Building its validator is worth doing once."""
    if (tool := _handed.get(id(function))) is None:
        if len(_handed) >= _MOST_REMEMBERED:
            _handed.clear()
        tool = _handed[id(function)] = FunctionTool(function)
        tool.version = function_version(function)
    return tool


class FileTool(Tool):
    """A function in a tool file, which is imported when it is first needed."""

    def __init__(self, folder: Folder, path: Path, name: str) -> None:
        self._folder, self._path, self._name = folder, path, name
        self.idempotent = folder.sources.outline(path).idempotent(name)
        self.version = file_version(folder.sources, path, name)
        self._importing = f"Importing {path.name}"
        self._loaded: FunctionTool | None = None

    async def call(self, args: dict[str, Json], attempt: Attempt) -> object:
        return await (self._loaded or await self._load(attempt)).call(args, attempt)

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        return (await self._load(attempt)).info(name)._replace(idempotent=self.idempotent)

    async def _load(self, attempt: Attempt) -> FunctionTool:
        if self._loaded is None:
            function = getattr(await set_up(self._import(attempt), attempt, self._importing), self._name, None)
            if not callable(function):
                raise Failure("tool", f"{self._path.name} has no function '{self._name}'.")
            self._loaded = self._loaded or FunctionTool(function, loop=self._folder.loop_for(self._path))
        return self._loaded

    async def _import(self, attempt: Attempt) -> ModuleType:
        with UsersCode(attempt, f"{self._importing} failed. "):
            return await self._folder.load(self._path)


class Folder:
    """The tool files of one folder, until one of them is edited. What they keep in their modules lasts as long."""

    def __init__(self, path: Path, earlier: Folder | None) -> None:
        self.sources = Sources(path)
        self._package = Package(self.sources)
        self._tools: dict[tuple[Path, str], FileTool] = {}
        self._imports: dict[Path, Outcome[ModuleType]] = {}
        self._loops: dict[Path, ToolLoop] = {}
        self._earlier = earlier
        if earlier and earlier._earlier:  # The one before stays, for calls that are still running in it.
            earlier._earlier._close()
            earlier._earlier = None

    def tool(self, path: Path, name: str) -> FileTool:
        if (path, name) not in self._tools:
            self._tools[path, name] = FileTool(self, path, name)
        return self._tools[path, name]

    def loop_for(self, path: Path) -> ToolLoop:
        """Files that import one another or the same neighbour may share clients, so they share a loop."""
        files = {path}
        with suppress(Failure):  # A neighbour that cannot be parsed cannot be imported either.
            files = self.sources.reached_from(path).files
        loop = next((self._loops[file] for file in (path, *sorted(files)) if file in self._loops), None) or ToolLoop()
        self._loops = dict.fromkeys(files, loop) | self._loops
        return loop

    def is_stuck(self) -> bool:
        return any(loop.is_stuck() for loop in self._loops.values())

    def _close(self) -> None:
        self._package.unload()
        for loop in self._loops.values():
            loop.close()

    async def load(self, path: Path) -> ModuleType:
        """Calls that arrive together share one import."""
        importing = self._imports.get(path)
        if importing is None or importing.error is not None:
            importing = self._imports[path] = in_thread(partial(self._package.load, path))
        return await importing.result()


_folders: dict[Path, Folder] = {}


def current_folder(path: Path) -> Folder:
    """Its files are imported afresh after an edit, and after one of its async tools has blocked for good."""
    folder = _folders.get(path)
    if folder is None or folder.sources.changed() or folder.is_stuck():
        folder = _folders[path] = Folder(path, folder)
    return folder
