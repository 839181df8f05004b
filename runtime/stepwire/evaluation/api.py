"""Evaluating from Python."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict, Unpack

from stepwire.api import Tools, blocking, by_name
from stepwire.evaluation.evaluator import Evaluator
from stepwire.evaluation.results import Cell, Options
from stepwire.evaluation.suite import load_suite
from stepwire.evaluation.summary import Summary, summarize
from stepwire.graph.file import Document


class EvaluateOptions(TypedDict, total=False):
    document: Document
    """Stands in for the file's content. The file need not exist; its path still says where the others are."""
    tools: Tools
    """Functions for the graph's nodes, and for scores, which name one as their `python`."""
    model: str | None
    limit: int | None
    on_cell: Callable[[Cell], None]
    fresh: bool
    allow_effects: bool
    budget: float | None
    max_calls: int | None
    concurrency: int


async def aevaluate(file: str | os.PathLike[str], **options: Unpack[EvaluateOptions]) -> Summary:
    """A low score gives a Summary too. UsageError means that nothing ran. Cancelling keeps what is done."""
    document, functions = options.pop("document", None), by_name(options.pop("tools", ()))
    model, limit = options.pop("model", None), options.pop("limit", None)
    on_cell = options.pop("on_cell", lambda _: None)
    suite = load_suite(Path(file), document, model=model, functions=functions, limit=limit)
    evaluator = await Evaluator.begin(suite, Options(**options))  # type: ignore[misc]
    return summarize(await evaluator.execute(on_cell))


def evaluate(file: str | os.PathLike[str], **options: Unpack[EvaluateOptions]) -> Summary:
    return blocking(aevaluate(file, **options))
