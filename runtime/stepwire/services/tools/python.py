"""Python functions as tools. `FunctionTool.call` is the hot path of most graphs."""

from __future__ import annotations

import inspect
import sys
from asyncio import CancelledError
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from types import AsyncGeneratorType, CoroutineType
from typing import TYPE_CHECKING, Any

from pydantic_core import ValidationError, to_json

from stepwire.errors import Failure
from stepwire.services.tools import printing
from stepwire.services.tools.faults import failure_of
from stepwire.services.tools.importer import Package
from stepwire.services.tools.printing import Diverted, Printed
from stepwire.services.tools.signature import Signature, documented
from stepwire.services.tools.sources import Sources
from stepwire.services.tools.threads import QUICK_SECONDS, Job
from stepwire.services.tools.tool import Tool, ToolInfo, set_up
from stepwire.services.tools.versions import file_version, function_version
from stepwire.values import MAX_ITEMS, Json

if TYPE_CHECKING:
    from stepwire.services.service import Attempt

_MOST_REMEMBERED = 256


class FunctionTool(Tool):
    def __init__(self, function: Callable[..., Any], *, takes_attempt: bool = False) -> None:
        self.function, self._takes_attempt = function, takes_attempt
        self.idempotent = getattr(function, "idempotent", False) is True
        self._is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        self._quick = False

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function, self._takes_attempt)

    def info(self, name: str) -> ToolInfo:
        return ToolInfo(name, *documented(self.signature.docstring, self.signature.schema()), self.idempotent)

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        return self.info(name)

    async def call(self, args: dict[str, Json], attempt: Attempt) -> object:
        signature = self.signature
        try:
            # By way of JSON, which also gives the tool a copy that shares nothing with the state.
            named = signature.validate(to_json(args))
        except ValidationError as error:
            raise Failure("arguments", signature.faults(error, attempt.services.secrets.hide)) from None
        leading: list[object] = [attempt] if self._takes_attempt else []
        if signature.positional:
            leading += [named.pop(one.name, one.default) for one in signature.positional]
        if self._is_async:
            return await watched(attempt, self.function, leading, named)
        return await watched(attempt, self._on_thread, [partial(_whole, self.function, leading, named)], {})

    async def _on_thread(self, work: Callable[[], object]) -> object:
        job = Job(work)
        if not (self._quick and job.ends_quickly()):
            self._quick = False
            await job.wait()
        self._quick = job.seconds < QUICK_SECONDS
        return job.result()


def _whole(function: Callable[..., Any], leading: list[object], named: dict[str, object]) -> object:
    try:
        value = function(*leading, **named)
    except StopIteration as error:  # No coroutine may raise it.
        raise RuntimeError("the tool raised StopIteration") from error
    return list(islice(value, MAX_ITEMS + 1)) if hasattr(value, "__next__") else value


async def _gathered(source: AsyncIterator[object]) -> list[object]:
    items = []
    async for item in source:
        items.append(item)
        if len(items) > MAX_ITEMS:
            break
    return items


async def watched(
    attempt: Attempt, function: Callable[..., Any], leading: list[object], named: dict[str, object], doing: str = ""
) -> Any:
    """Run the user's code, keeping what it prints and turning what it raises into a Failure."""
    if type(sys.stdout) is not Diverted or type(sys.stderr) is not Diverted:
        printing.divert()
    printed = Printed()
    token = printing.current.set(printed)
    printing.running.add(printed)
    try:
        value = function(*leading, **named)
        while type(value) is CoroutineType:
            value = await value
        return await _gathered(value) if type(value) is AsyncGeneratorType else value
    except (CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        raise failure_of(error, attempt, doing) from None
    finally:
        printing.running.discard(printed)
        printing.current.reset(token)
        if printed.size:
            printed.record(attempt)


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
        self._loaded: FunctionTool | None = None

    def call(self, args: dict[str, Json], attempt: Attempt) -> Awaitable[object]:  # type: ignore[override]
        return self._loaded.call(args, attempt) if self._loaded else self._load_and_call(args, attempt)

    async def _load_and_call(self, args: dict[str, Json], attempt: Attempt) -> object:
        return await (await self._load(attempt)).call(args, attempt)

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        return (self._loaded or await self._load(attempt)).info(name)._replace(idempotent=self.idempotent)

    async def _load(self, attempt: Attempt) -> FunctionTool:
        importing = f"Importing {self._path.name}"
        work = watched(attempt, self._folder.load, [self._path], {}, f"{importing} failed. ")
        function = getattr(await set_up(work, attempt, importing), self._name, None)
        if not callable(function):
            raise Failure("tool", f"{self._path.name} has no function '{self._name}'.")
        self._loaded = self._loaded or FunctionTool(function)
        return self._loaded


class Folder:
    """The tool files of one folder, until one of them is edited. What they keep in their modules lasts as long."""

    def __init__(self, path: Path, earlier: Folder | None) -> None:
        self.sources = Sources(path)
        self._package = Package(self.sources)
        self._tools: dict[tuple[Path, str], FileTool] = {}
        self._imports: dict[Path, Job] = {}
        self._earlier = earlier
        if earlier and earlier._earlier:  # The one before stays, for calls that are still running in it.
            earlier._earlier._package.unload()
            earlier._earlier = None

    def tool(self, path: Path, name: str) -> FileTool:
        if (path, name) not in self._tools:
            self._tools[path, name] = FileTool(self, path, name)
        return self._tools[path, name]

    async def load(self, path: Path) -> object:
        """Calls that arrive together share one import."""
        job = self._imports.get(path)
        if job is None or job.error is not None:
            job = self._imports[path] = Job(partial(self._package.load, path))
        await job.wait()
        return job.result()


_folders: dict[Path, Folder] = {}


def current_folder(path: Path) -> Folder:
    folder = _folders.get(path)
    if folder is None or folder.sources.changed():
        folder = _folders[path] = Folder(path, folder)
    return folder
