"""Running graphs from Python."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar

from stepwire import launch
from stepwire.engine.spec import Result, RunSpec
from stepwire.graph.program import Functions, Program, load_program

T = TypeVar("T")


def load(path: str | os.PathLike[str], tools: Functions | None = None) -> Program:
    """Read a graph file, or raise GraphError. `tools` are functions that its nodes may call by these names."""
    return load_program(Path(path), tools)


async def arun(
    graph: Program,
    inputs: Mapping[str, object] | None = None,
    *,
    conversation: str | None = None,
    model: str | None = None,
    record: bool = True,
) -> Result:
    spec = RunSpec(inputs=dict(inputs or {}), conversation=conversation, model=model)
    return await (await launch.start(graph, spec, record=record)).execute()


def run(
    graph: Program,
    inputs: Mapping[str, object] | None = None,
    *,
    conversation: str | None = None,
    model: str | None = None,
    record: bool = True,
) -> Result:
    return _blocking(arun(graph, inputs, conversation=conversation, model=model, record=record))


def _blocking(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run(work)
