"""What a run is asked to do, and what comes of it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import GetPydanticSchema

from stepwire.engine.calls import Usage
from stepwire.engine.events import RunEnded, RunStatus
from stepwire.engine.labels import Labels
from stepwire.errors import ErrorInfo
from stepwire.values import Json, digest
from stepwire.values.requests import Question

PRIVATE = "one-off:"
"""Begins the address of a private memory. Release 0.2.0 named the conversations of served runs and batch rows so."""
_ANY_OBJECT = GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, Json]))
"""Where a spec is validated, pydantic would otherwise drop the labels that `Labels` does not list."""


def conversation_address(graph_id: str, conversation: str) -> str:
    return digest(["graph", graph_id, conversation])


def new_run_id() -> str:
    return os.urandom(8).hex()


@dataclass
class RunSpec:
    """With the graph and the recorded answers, this decides everything about a run. All of it is JSON."""

    id: str = field(default_factory=new_run_id)
    inputs: dict[str, Json] = field(default_factory=dict)
    model: str | None = None
    conversation: str | None = None
    graph_id: str | None = None
    """The graph that the conversation belongs to. `launch` fills it in."""
    first_run: str | None = None
    """Without a conversation, the run whose private memory is used: this one, or the first in a line of reruns."""
    remembered: dict[str, Json] = field(default_factory=dict)
    """The conversation's keys when the run began."""
    parent: str | None = None
    """The run whose answers a rerun reuses."""
    takes_over: bool = False
    """A rerun that stands in for a run that never finished, and so loads and writes its conversation."""
    from_step: str | None = None
    allow_effects: bool = False
    ask_before_effects: bool = False
    """Ask a person before each call that is not idempotent, as a rerun does."""
    keep_set_values: bool = True
    """Whether a rerun takes over the values and results that were set in its parent."""
    edits: dict[str, dict[str, Json]] = field(default_factory=dict)
    """By step, values to put in the state before it."""
    results: dict[str, Json] = field(default_factory=dict)
    """By step, a result to give without running it."""
    pins: dict[str, Json] = field(default_factory=dict)
    """The same by node path, for every step of that node."""
    labels: Annotated[Labels, _ANY_OBJECT] = field(default_factory=Labels)

    @property
    def memory_address(self) -> str | None:
        """Where the store keeps the memory of its conversation, or its private memory if it has none.

        Recorded requests never hold it, so they are the same in every run and on every machine.
        """
        if self.conversation is not None and self.graph_id:
            return conversation_address(self.graph_id, self.conversation)
        return self.first_run and PRIVATE + self.first_run

    @property
    def is_a_turn(self) -> bool:
        """Whether it carries on a conversation: a stored one, or one that its caller brings along."""
        return self.conversation is not None or bool(self.remembered)


@dataclass(frozen=True)
class Result:
    run: str
    status: RunStatus
    """`finished`, `failed`, `waiting` or `stopped`. Only a server also reports `running`."""
    outputs: dict[str, Json]
    error: ErrorInfo | None
    """`node`, `kind` and `message`, and where known the innermost `step`."""
    waiting: list[Question]
    """`step`, `prompt` and `choices` of each open question."""
    usage: Usage

    @classmethod
    def of(cls, run: str, ended: RunEnded) -> Result:
        return cls(run, ended.status, ended.outputs, ended.error, ended.waiting, ended.usage)

    def as_json(self) -> dict[str, Json]:
        return {**vars(self), "usage": self.usage.as_json()}
