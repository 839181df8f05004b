"""All that a running node may do.

A node reaches the outside only through `call` and `ask`. Their answers are recorded, so a node that depends on
its settings and its context alone can be resumed, rerun, tested and moved to another machine with no more code.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, Unpack, overload

from stepwire.graph.program_view import ProgramView
from stepwire.values import Json, JsonSchema
from stepwire.values.approvals import Verdict
from stepwire.values.requests import (
    CallKind,
    DescribeRequest,
    ModelReply,
    ModelRequest,
    QuestionDetails,
    ToolArguments,
    ToolDescription,
)

Work: TypeAlias = Callable[["Context"], Awaitable[Json]]


class Arrived(NamedTuple):
    """A step from which a branch has come."""

    step: str
    node: str
    result: Json
    """The error, from a step that failed."""
    failed: bool
    passed_on: tuple[Arrived, ...] | None = None
    """From a step that only chose a port, such as a condition's: the results that had come to that choice."""


class Context(Protocol):
    step: str

    @property
    def program(self) -> ProgramView[Any]: ...

    @property
    def conversation(self) -> str | None: ...

    @property
    def arrived(self) -> list[Arrived]:
        """The steps that led here, in the file's edge order."""

    @property
    def earlier(self) -> list[Json]:
        """The last few values that this node gave to `keep` in this branch's earlier rounds, oldest first."""

    def keep(self, value: Json) -> None: ...

    def read(self, key: str, default: Json = None) -> Json:
        """A state value, not a copy: do not change it, and put only a slice of a list into a request."""

    def render(self, setting: Json) -> Json: ...

    def text(self, setting: str) -> str:
        """Render a setting that is always text."""

    def evaluate(self, source: str) -> Json:
        """The value of a bare expression."""

    def arguments(self, setting: dict[str, Json]) -> ToolArguments:
        """Render tool arguments as part of a request: `args`, and `secrets` with the places where any belong."""

    def write(self, key: str, value: Json, *, extend: bool = False) -> None:
        """Write a key besides the result, by its merge rule. It takes effect only if the step succeeds."""

    def take_away(self, key: str, count: int | None = None, put: Sequence[Json] = ()) -> None:
        """Clear what this step sees in a key; of an append key, `count` items from the front, leaving `put` there."""

    def note(self, **facts: Json) -> None:
        """Record facts about this step. `why` says why it took its port, or why its loop ended.

        `engine.notes.StepNotes` lists the names that have a meaning already.
        """

    @overload
    async def call(self, kind: Literal[CallKind.MODEL], request: ModelRequest) -> ModelReply: ...
    @overload
    async def call(
        self, kind: Literal[CallKind.DESCRIBE], request: DescribeRequest, *, idempotent: bool, reusable: bool
    ) -> list[ToolDescription]: ...
    @overload
    async def call(
        self, kind: str, request: Json, *, idempotent: bool | None = None, reusable: bool = True
    ) -> Json: ...
    async def call(self, kind: str, request: Json, *, idempotent: bool | None = None, reusable: bool = True) -> Json:
        """Have a service answer the request, or raise its Failure. One call at a time: see `parallel`.

        Without `idempotent`, the service says. A rerun never reuses a call that is not `reusable`.
        """

    async def ask(self, prompt: str, choices: Sequence[str] = (), **details: Unpack[QuestionDetails]) -> Json:
        """Wait for a person's answer, which fits the choices and the schema. Raises Failure at a `timeout`."""

    async def approve(self, tool: str, args: dict[str, Json], schema: JsonSchema) -> Verdict:
        """Ask an operator to allow a call, from a nested step. They may change the arguments, within `schema`."""

    async def nested(self, name: str, work: Work) -> Json:
        """Do the work as a step of its own inside this one."""

    async def parallel(self, works: Sequence[tuple[str, Work]], *, settle: bool = False) -> list[Json]:
        """Do nested steps at the same time. The first Failure cancels the others and is raised.

        With `settle`, a Failure cancels nothing, and takes its step's place in the list.
        """

    async def run_nodes(self, nodes: Sequence[Any], values: dict[str, Json]) -> list[Json]:
        """Run nodes as nested steps, at the same time. They see `values` over the state and this step's writes."""

    async def run_included(self, inputs: dict[str, Json]) -> dict[str, Json]:
        """Run the graph that this node includes, and give its outputs."""
