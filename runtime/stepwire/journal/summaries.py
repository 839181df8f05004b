"""What a list shows of a run. Its row holds that as JSON: `about` from its start, and `outcome` from its end."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypedDict

from stepwire.engine.calls import UsageJson
from stepwire.engine.events import RunEnded, RunStatus
from stepwire.engine.labels import Labels
from stepwire.engine.spec import RunSpec
from stepwire.errors import ErrorInfo
from stepwire.graph.program import Program
from stepwire.values import Json, brief
from stepwire.values.files import described, is_file

_PREVIEW = 300


@dataclass
class RunSummary:
    run: str
    status: RunStatus
    started: float
    name: str
    path: str | None
    conversation: str | None
    parent: str | None
    labels: Labels
    inputs: str
    """A short preview, as `outputs` is."""
    outputs: str = ""
    ended: float | None = None
    seconds: float = 0.0
    usage: UsageJson = field(default_factory=UsageJson)
    error: ErrorInfo | None = None
    graph_id: str | None = None
    """Of the graph that its conversation belongs to."""


class About(TypedDict):
    """The fields that a RunSummary has from the start."""

    name: str
    path: str | None
    conversation: str | None
    parent: str | None
    labels: Labels
    inputs: str


def about_of(program: Program, spec: RunSpec) -> About:
    return {
        "name": program.name,
        "path": str(program.root_path) if program.root_path else None,
        "conversation": spec.conversation,
        "parent": spec.parent,
        "labels": spec.labels.copy(),
        "inputs": _preview(spec.inputs),
    }


def outcome_of(ended: RunEnded) -> dict[str, object]:
    """The fields that its end adds to a RunSummary."""
    error = ended.error
    return {
        "ended": ended.time,
        "seconds": ended.seconds,
        "usage": ended.usage.as_json(),
        "outputs": _preview(ended.outputs),
        "error": error and {"node": error["node"], "kind": error["kind"], "message": error["message"][:_PREVIEW]},
    }


def _preview(values: dict[str, Json]) -> str:
    return ", ".join(f"{name}={_shown(value)}" for name, value in list(values.items())[:10])[:_PREVIEW]


def _shown(value: Json) -> str:
    return described(value) if is_file(value) else brief(value, _PREVIEW)
