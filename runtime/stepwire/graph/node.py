"""What every node type is made from. A type is one subclass: its settings, its ports and what it does."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from stepwire.errors import Problem
from stepwire.graph.settings import Key, Seconds, Settings, Text, setting
from stepwire.graph.templates import expression, template
from stepwire.values import Json

if TYPE_CHECKING:
    from stepwire.graph.context import Context
    from stepwire.graph.program import Program

Needs = Literal["all", "no_failure", "any"]
SPECIAL_PORTS = ("error", "limit")


@dataclass(frozen=True, slots=True)
class Traits:
    """What the engine needs of a node on every step, whatever its base classes. Far quicker to read than a model."""

    id: str
    role: str | None
    result_key: str | None
    extends: bool
    for_each: Json
    concurrency: int
    timeout: float | None
    retries: int | None
    cache: float | None
    stale_on_error: bool


class Node(Settings):
    """The first line of a subclass's docstring describes it in the palette and the reference."""

    label: ClassVar[str] = "Node"
    category: ClassVar[str] = "Other"
    icon: ClassVar[str] = "mdi6.puzzle-outline"
    starter: ClassVar[dict[str, Any]] = {}
    """The settings of a node that was just drawn."""
    role: ClassVar[Literal["start", "end", "catch"] | None] = None

    id: Key = setting(..., "The name by which wires and templates know this node.")
    type: str
    title: str | None = setting(None, "Shown on the canvas in place of the id.")
    notes: Text | None = setting(None, "For people who read the graph.", editor="text", advanced=True)
    needs: Needs = setting("all", "Where wires join: whether to run after a branch has turned away.", advanced=True)

    @cached_property
    def traits(self) -> Traits:
        repeats = self if isinstance(self, Repeatable) else None
        calls = self if isinstance(self, Calling) else None
        return Traits(
            self.id,
            self.role,
            self.result_key(),
            isinstance(self, ResultNode) and self.write == "extend",
            for_each=repeats.for_each if repeats else None,
            concurrency=repeats.concurrency if repeats else 1,
            timeout=calls.timeout if calls else None,
            retries=calls.retries if calls else None,
            cache=calls.cache if calls else None,
            stale_on_error=calls.stale_on_error if calls else False,
        )

    async def run(self, context: Context) -> Json:
        """Give the step's result, or raise Failure. Must depend on nothing but the settings and the context."""
        return None

    def stand_in(self, context: Context, result: Json) -> None:
        """A pin or a fork gives this result in place of `run`. Make the other writes that go with it."""

    def ports(self) -> tuple[str, ...]:
        """The ports besides `error` and `limit`."""
        return ("next",)

    def port_for(self, result: Json) -> str:
        return "next"

    def summary(self) -> str:
        """A line or two for the node's card."""
        return ""

    def result_key(self) -> str | None:
        return None

    def writes(self) -> Iterable[str]:
        """The state keys that a step may write."""
        return (key,) if (key := self.result_key()) else ()

    def reads(self) -> set[str]:
        """The names that a step may read."""
        parsed = ((expression if source.kind == "expression" else template)(source.text) for source in self.sources())
        return {name for found in parsed if found for name in found.names}

    def included(self) -> str | dict[str, Json] | None:
        """The path or the document of a graph that this node runs."""
        return None

    def problems(self, program: Program) -> Iterable[Problem]:
        """Faults particular to this type, found without running anything. An error stops the graph from starting."""
        return ()

    def preflight(self) -> Iterable[tuple[str, Json]]:
        """(kind of call, what is known of it) for services to object to before a run starts."""
        return ()


class ResultNode(Node):
    output: Key | None = setting(None, "The state key for the result; by default the node's id.", editor="key")
    write: Literal["set", "extend"] = setting(
        "set", "With extend, a list result adds each of its items to an append key.", advanced=True
    )

    def result_key(self) -> str | None:
        return self.output or self.id


class Repeatable(ResultNode):
    for_each: str | list[Json] | None = setting(
        None, "A list: run once for each item, with item and index in the templates.", template="value", advanced=True
    )
    concurrency: int = setting(8, "How many items run at once.", ge=1, advanced=True)


class Calling(ResultNode):
    """The settings here apply to every call that the node makes through its context."""

    timeout: Seconds | None = setting(
        None, "Seconds before a call fails: by default 30 for a tool, and 120 of silence for a model.", advanced=True
    )
    retries: int | None = setting(
        None,
        "Further attempts after a passing fault: by default 2 for a model, 1 for an idempotent tool, else 0.",
        ge=0,
        le=100,
        advanced=True,
    )
    cache: float | None = setting(
        None, "Seconds for which runs share an answer. For models and idempotent tools.", ge=0, advanced=True
    )
    stale_on_error: bool = setting(False, "Use an expired cached answer when the call fails.", advanced=True)


class WorkNode(Repeatable, Calling):
    """The usual base of a node that calls the outside."""
