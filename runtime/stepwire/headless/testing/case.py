"""The test file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal, cast

from pydantic import Field

from stepwire.debug.faults import Fault
from stepwire.errors import ErrorInfo, UsageError
from stepwire.graph.file import read_versioned, save_document
from stepwire.graph.settings import Settings, Text, setting
from stepwire.graph.validation import validated_file
from stepwire.home import writing
from stepwire.values import Json

FORMAT = 1
SUFFIX = ".test.json"


class CallError(Settings, extra="allow"):
    kind: str
    message: str

    def as_info(self) -> ErrorInfo:
        return cast(ErrorInfo, self.model_dump())


class RecordedCall(Settings):
    step: str
    kind: str
    request: Json
    result: Json = None
    error: CallError | None = None
    acts: bool = setting(False, "The call is not idempotent.")
    unanswered: bool = setting(False, "The call was cut short.")
    tokens: list[int] | None = setting(None, "In and out.", min_length=2, max_length=2)
    cost: float | None = 0.0


class Expectations(Settings):
    status: Literal["finished", "failed", "waiting"] = "finished"
    outputs: dict[str, Json] | None = setting(None, "The outputs named here must have exactly these values.")
    error: dict[str, Json] | None = setting(None, "Fields of the run's error, such as node and kind.")
    path: list[str] | None = setting(None, "The nodes that ran, each with its port where that matters.")
    that: list[str] = setting([], "Expressions that must be true.")


class Case(Settings):
    json_schema: str | None = Field(None, alias="$schema")
    format: Literal[1]
    graph: str = setting(..., "The graph file, relative to this one.")
    description: Text | None = None
    inputs: dict[str, Json] = Field(default_factory=dict)
    conversation: str | None = None
    remembered: dict[str, Json] = setting({}, "The conversation's keys at the start.")
    mocks: dict[str, Json] = setting({}, "By node, a result to give without running it.")
    inject: dict[str, Fault] = setting({}, "By node, what becomes of its calls.")
    edits: dict[str, dict[str, Json]] = setting({}, "By step, values to put in the state before it.")
    results: dict[str, Json] = setting({}, "By step, a result to give without running it.")
    expect: Expectations = Field(default_factory=Expectations)
    calls: list[RecordedCall] = setting([], "The recorded calls, in the order in which they were answered.")

    def graph_path(self, test: Path) -> Path:
        return test.parent / self.graph.replace("\\", "/")


def read_case(path: Path) -> Case:
    data = read_versioned(path, FORMAT)
    if not isinstance(data, dict) or "graph" not in data:
        raise UsageError(f'{path} is not a test: it should be an object with "format": {FORMAT} and "graph".')
    return validated_file(Case, data, path)


def write_case(case: Case, path: Path) -> None:
    with writing(path):
        save_document(case.model_dump(exclude_unset=True, by_alias=True), path)


def find_tests(path: Path) -> list[Path]:
    """The tests in a folder and below it, those of a graph file, or the one test that is named."""
    if path.is_dir():
        found: list[Path] = []
        for folder, inner, files in os.walk(path):
            inner[:] = [name for name in inner if not name.startswith(".") and name != "node_modules"]
            found += [
                Path(folder, name) for name in files if name.lower().endswith(SUFFIX) and not name.startswith(".")
            ]
        return sorted(found)
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}.")
    if path.name.lower().endswith(SUFFIX):
        return [path]
    return [test for test in sorted(path.parent.glob(f"*{SUFFIX}")) if _is_of(test, path)]


def _is_of(test: Path, graph: Path) -> bool:
    try:
        return read_case(test).graph_path(test).resolve() == graph.resolve()
    except UsageError:  # A broken test must fail, not vanish.
        return test.name.startswith(f"{graph.stem}.")
