"""What every node type is made from. A type is one subclass: its settings, its ports and what it does.

Each base adds settings to `Node`. `ResultNode` has a result to store, `Repeatable` has `for_each`, and `Calling` has
a timeout, retries and a cache. `WorkNode` has them all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

from pydantic import ValidationError

from stepwire.errors import Problem
from stepwire.graph import join_wording
from stepwire.graph.context import Context
from stepwire.graph.program_view import ProgramView
from stepwire.graph.settings import Key, Seconds, SettingPath, Settings, Text, setting
from stepwire.graph.templates import Lookup, expression, template
from stepwire.values import Json, JsonSchema
from stepwire.values.files import FileValue
from stepwire.values.requests import CallKind, ModelChoice, ModelRequest

NodeGraph: TypeAlias = ProgramView["Node"]
Needs = Literal["all", "no_failure", "any"]
OnItemError = Literal["fail", "null", "skip"]
SPECIAL_PORTS = ("error", "limit")
PYTHON_TOOL_FIX = "Or make the node a Python tool, which has all of Python and no sandbox."
"""Ends the message of a problem that `Node.as_python_tool` mends."""


@dataclass(frozen=True, slots=True)
class Traits:
    """What the engine needs of a node on every step, whatever its base classes. Far quicker to read than a model."""

    id: str
    role: str | None
    result_key: str | None
    extends: bool
    for_each: Json
    concurrency: int
    on_item_error: OnItemError
    timeout: float | None
    retries: int | None
    cache: float | None
    stale_on_error: bool
    result_is_port: bool
    handoff_ports: tuple[str, ...]


class Requirements(NamedTuple):
    """What a node needs besides the models and tools that it names."""

    packages: tuple[str, ...] = ()
    """Distributions that an export must install."""
    store: bool = False
    """The database of long-term memory."""
    embeddings: bool = False
    """The embedding model."""


class Rule(NamedTuple):
    """A port that is taken if an expression is true."""

    path: SettingPath
    """Leads to the expression, as in `Settings.sources`."""
    port: str


class TriedCase(NamedTuple):
    """How one way out of a step fared."""

    port: str
    rule: str
    """As the user wrote it, such as `n == 3`."""
    working: str
    """Such as `4 == 3, false`."""
    taken: bool
    values: dict[str, Json]
    """In full, what the working shows in brief, by the part of the rule that gave it."""

    def __str__(self) -> str:
        return f"{self.port}: {self.rule} → {self.working}"


class PythonTool(NamedTuple):
    """A node's code as a function, and what turns the node into a call of it."""

    source: str
    settings: dict[str, Json]
    replaces: tuple[str, ...]
    """The settings that it then no longer has."""


class KnownShapes(Protocol):
    """What the checks know of a graph's values, as JSON Schemas. An empty schema means that nothing is known."""

    def of_setting(self, value: Json) -> JsonSchema:
        """Of a setting, once its templates are filled in."""

    def of_included(self, node_id: str) -> JsonSchema:
        """Of the outputs of the graph that a node runs."""

    def is_typed(self, key: str) -> bool:
        """Whether the graph declares a type for a state key."""


def item_errors_key(node_id: str) -> str:
    return f"{node_id}_errors"


def needs_setting(default: Needs) -> Any:
    return setting(default, join_wording.HINT, title=join_wording.LABEL, advanced=True)


class Node(Settings):
    """The first line of a subclass's docstring describes it in the palette and the reference.

    Code elsewhere never asks for a node's type. It asks the node, so a new type is treated as a built-in one is.
    """

    label: ClassVar[str] = "Node"
    category: ClassVar[str] = "Other"
    icon: ClassVar[str] = "mdi6.puzzle-outline"
    card_hue: ClassVar[str] = "slate"
    """The colour of its card: slate, green, violet, blue, amber, teal, pink, orange or red."""
    palette_words: ClassVar[str] = ""
    """Further words by which the palette finds it."""
    palette_order: ClassVar[int] = 100
    """Lower comes first."""
    starter: ClassVar[dict[str, Json]] = {}
    """The settings of a node that was just drawn."""

    role: ClassVar[Literal["start", "end", "catch"] | None] = None
    fixed_ports: ClassVar[tuple[str, ...]] = ()
    """The ports that it has besides those that its settings name."""
    result_setting: ClassVar[str | None] = None
    """The setting that is the result, once its templates are filled in."""
    reads_arrivals: ClassVar[bool] = False
    """Whether it uses `context.arrived`, so that its result depends on which nodes are wired to it."""
    passes_reply_on: ClassVar[bool] = False
    """Whether a reply may be streamed to a chat while this node is still to run: it neither reviews nor acts on it."""
    asks_person: ClassVar[bool] = False
    """Whether its result is a person's answer."""
    has_prompt: ClassVar[bool] = False
    """Whether its settings are a prompt that can be tried on a model, by way of `first_request`."""
    answers_questions: ClassVar[bool] = False
    """Whether it is of no use without a question, so that the studio adds an input to a graph that has none."""

    id: Key = setting(..., "The name by which wires and templates know this node.")
    type: str
    title: str | None = setting(None, "Shown on the canvas in place of the id.")
    notes: Text | None = setting(None, "For people who read the graph.", editor="text", advanced=True)
    todo: list[str] = setting(
        [],
        "What is left to do or to check here. Each is listed as a warning until you remove it.",
        title="To do",
        advanced=True,
    )
    needs: Needs = needs_setting("all")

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
            on_item_error=repeats.on_item_error if repeats and repeats.for_each is not None else "fail",
            timeout=calls.timeout if calls else None,
            retries=calls.retries if calls else None,
            cache=calls.cache if calls else None,
            stale_on_error=calls.stale_on_error if calls else False,
            result_is_port=self.result_is_port(),
            handoff_ports=self.handoff_ports(),
        )

    # Running

    async def run(self, context: Context) -> Json:
        """Give the step's result, or raise Failure. Must depend on nothing but the settings and the context."""
        return None

    def stand_in(self, context: Context, result: Json) -> None:
        """A pin or a fork gives this result in place of `run`. Make the other writes that go with it."""

    def ports(self) -> tuple[str, ...]:
        """The ports besides `error` and `limit`."""
        return tuple(dict.fromkeys([*self.names_of("port"), *self.fixed_ports])) or ("next",)

    def result_is_port(self) -> bool:
        """Whether the result is just the name of the port to leave by."""
        return False

    def port_for(self, result: Json) -> str:
        return str(result) if self.result_is_port() else "next"

    def handoff_ports(self) -> tuple[str, ...]:
        """The ports by which it leaves the answer to another node. A step that takes one does not store its result."""
        return ()

    def result_key(self) -> str | None:
        return None

    def included(self) -> str | dict[str, Json] | None:
        """The path or the document of a graph that this node runs."""
        return None

    # For the checks

    def writes(self) -> Iterable[str]:
        """The state keys that a step may write."""
        return tuple(filter(None, (self.result_key(), self.item_errors_key())))

    def item_errors_key(self) -> str | None:
        """The state key that lists its failed items, if it goes on past them."""
        return None if self.traits.on_item_error == "fail" else item_errors_key(self.id)

    def takes_from(self) -> Iterable[str]:
        """Those of `writes` from which a step takes items away."""
        return ()

    def reads(self) -> set[str]:
        """The names that a step may read."""
        names: set[str] = set()
        for source in self.sources():
            if found := (expression if source.kind == "expression" else template)(source.text):
                names |= found.names.difference(self.local_names(str(source.path[0])))
        return names

    def local_names(self, setting: str) -> tuple[str, ...]:
        """What the node itself gives a setting's templates to read, in front of the state."""
        return ()

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        """What the result fits; under `for_each`, that of one item."""
        if self.result_is_port():
            return {"type": "string", "enum": list(self.ports())}
        return known.of_setting(getattr(self, self.result_setting)) if self.result_setting else {}

    def graph_outputs(self) -> dict[str, Json]:
        """The outputs that an end node gives, each as its template."""
        return getattr(self, self.result_setting) if self.role == "end" and self.result_setting else {}

    def port_rules(self) -> list[Rule] | None:
        """If expressions alone choose the port: the first true one wins, and with none the last port is taken."""
        return None

    def uses_setting(self, setting: str) -> bool:
        """False for a setting whose templates are never filled in, given the other settings."""
        return True

    def makes_calls(self) -> bool:
        """Whether a step reaches the outside, and so may fail however right the graph is."""
        return False

    def problems(self, program: NodeGraph) -> Iterable[Problem]:
        """Faults particular to this type, found without running anything. An error stops the graph from starting."""
        return ()

    def slow_warnings(self) -> Iterable[Problem]:
        """As `problems`, but only `check` asks for these, so they do not delay a run."""
        return ()

    # For starting, serving and exporting

    def preflight(self) -> Iterable[tuple[str, Json]]:
        """(kind of call, what is known of it) for services to object to before a run starts."""
        return ()

    def model_choices(self) -> list[ModelChoice]:
        return [known for kind, known in self.preflight() if kind == CallKind.MODEL]

    def needs_to_run(self) -> Requirements:
        return Requirements()

    def folder_paths(self) -> list[str]:
        """The templates that may give paths which it reads in the graph's `access.folder`, other than by a tool."""
        return []

    def streams_result(self) -> bool:
        """Whether the result is a model's text just as it is written, so that a chat can show it word by word."""
        return False

    def says(self) -> str:
        """The template of what a step says in the chat, if anything. Such a step must also note `said`."""
        return ""

    def chat_history_key(self) -> str | None:
        """The state key from which it reads the earlier turns of a chat."""
        return None

    def has_fallbacks(self) -> bool:
        """Whether it names other tools or models to try when a call fails."""
        return False

    def is_agent(self) -> bool:
        """Whether a model chooses tools for it to call."""
        return False

    # For the debugger. `lookup` gives the state that a step saw.

    def tried_cases(self, lookup: Lookup, result: Json, notes: Mapping[str, Json]) -> list[TriedCase]:
        """If its result is its port: the cases that a step tested, in order."""
        return []

    def first_request(self, lookup: Lookup, file_at: Callable[[str], FileValue] | None = None) -> ModelRequest | None:
        """What a step would first ask of a model, or raise Failure. Left out is what takes a call: tools, summaries.

        `file_at` gives the file at a path in the graph's folder. Without it, such files are left out too.
        """
        return None

    # For editing. The class methods take the node as plain JSON, which need not be valid yet.

    def summary(self) -> str:
        """A line or two for the node's card."""
        return ""

    def as_python_tool(self, function: str) -> PythonTool | None:
        """If it holds Python code. Raises SyntaxError."""
        return None

    @classmethod
    def ports_in(cls, data: Mapping[str, Json]) -> tuple[str, ...]:
        """As `ports`. A slip in one setting must not take away the ports, and with them the wires."""
        if cls.role == "end":
            return ()
        if cls.ports is not Node.ports:
            with suppress(ValidationError):
                return tuple(dict.fromkeys(cls.model_validate(data).ports()))
        named = [source.text for source in cls.marked_texts(data, "port")]
        return tuple(dict.fromkeys([*named, *cls.fixed_ports])) or ("next",)

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        """Settings by which a node that was just wired in works on `key`, which may be a path like `error.message`."""
        return {}

    @classmethod
    def settings_to_remember(cls, history: str, said: str | None, *, records: bool) -> dict[str, Json]:
        """Settings by which it takes part in the chat kept in `history`. `said` is the key with the user's words."""
        return {}

    @classmethod
    def gives_content(cls, data: Mapping[str, Json]) -> bool:
        """Whether later nodes would work on its result, which is not so of a decision or a receipt."""
        return issubclass(cls, ResultNode) and cls.ports_in(data) == ("next",)

    @classmethod
    def query_in(cls, data: Mapping[str, Json]) -> str:
        """The template of what it searches for, if it does."""
        return ""

    @classmethod
    def gives_results_by_node(cls, data: Mapping[str, Json]) -> bool:
        """Whether its result has node ids as its fields, which must follow when a node is renamed."""
        return False


class ResultNode(Node):
    output: Key | None = setting(
        None,
        "The state key for the result; by default the node's id.",
        names="key",
        editor="key",
        title="Save the result as",
    )
    write: Literal["set", "extend"] = setting(
        "set", "With extend, a list result adds each of its items to an append key.", advanced=True
    )

    def result_key(self) -> str | None:
        return self.output or self.id


class Repeatable(ResultNode):
    for_each: str | list[Json] | None = setting(
        None, "A list: run once for each item, with item and index in the templates.", template="value", editor="list"
    )
    concurrency: int = setting(8, "How many items run at once.", ge=1, advanced=True, shown_when={"for_each": []})
    on_item_error: OnItemError = setting(
        "fail",
        "With null or skip, the other items go on. The key ID_errors, for the node's id, then lists each failure's "
        "index, item, kind and message.",
        title="If an item fails",
        shown_when={"for_each": []},
    )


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

    def makes_calls(self) -> bool:
        return True


class WorkNode(Repeatable, Calling):
    """The usual base of a node that calls the outside."""
