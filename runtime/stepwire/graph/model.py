"""The graph file, apart from the settings of each node type."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from stepwire.errors import suggestion
from stepwire.graph.settings import Identifier, Key, Seconds, Settings, Text, setting
from stepwire.graph.triggers import Trigger
from stepwire.values import Json, JsonSchema, brief, fits, same, type_name
from stepwire.values.files import FILE_LIST, FILE_SCHEMA
from stepwire.values.operations import Op

MAX_NODES = 50_000
MAX_EDGES = 200_000

KeyType = Literal["string", "number", "integer", "boolean", "array", "object", "file", "null"]
KeyRule: TypeAlias = tuple[Op, str | list[str] | None, bool]
"""How a key is written: the operation, the type that a written value must have, and whether it is a constant."""
_CHOICES_SHOWN = 20
_EMPTY: dict[str, Json] = {"append": [], "sum": 0, "update": {}}
_MERGED_TYPE = {"append": "array", "sum": "number", "update": "object"}


class StateKey(Settings):
    type: KeyType | list[KeyType] | None = setting(None, "A JSON Schema type, or file; without one, any value fits.")
    items: Literal["file"] | None = setting(None, "Makes an array a list of files.")
    default: Json = setting(None, "The value at the start of a run.")
    description: Text | None = setting(None, "Shown where the input is asked for.")
    input: bool = setting(False, "Given when a run starts; required unless it has a default.")
    alias: str | None = setting(
        None, "Another name by which the input may be given, such as one that is reserved.", advanced=True
    )
    choices: list[Json] | None = setting(
        None, "The only values that the input may be given; for an array, that its items may be.", min_length=1
    )
    constant: bool = setting(False, "No step may write it.")
    merge: Literal["replace", "append", "sum", "update"] = setting("replace", "What a write does to the value.")
    scope: Literal["run", "conversation"] = setting("run", "A conversation key lasts from one run to the next.")
    ttl: Seconds | None = setting(None, "Seconds after its last write at which a conversation key is forgotten.")

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @property
    def required(self) -> bool:
        return self.input and not self.has_default

    @property
    def starts_set(self) -> bool:
        """Whether the key has a value at the start of every run."""
        return self.input or self.has_default or self.merge != "replace"

    @property
    def is_plain(self) -> bool:
        """Whether it holds nothing but the latest result of a step in this run."""
        return self.merge == "replace" and self.scope == "run" and not self.constant

    @property
    def initial(self) -> Json:
        return _EMPTY.get(self.merge) if self.default is None else self.default

    @cached_property
    def value_type(self) -> str | list[str] | None:
        if isinstance(self.type, list):
            return list(self.type)
        return self.type or _MERGED_TYPE.get(self.merge) or ("array" if self.items else None)

    @cached_property
    def takes_files(self) -> bool:
        """Whether it is declared to hold a file, or a list of files."""
        return bool(self.items) or "file" in (self.type if isinstance(self.type, list) else [self.type])

    @property
    def choices_text(self) -> str:
        choices = self.choices or []
        return ", ".join(map(brief, choices[:_CHOICES_SHOWN])) + (", …" if len(choices) > _CHOICES_SHOWN else "")

    def fits(self, value: Json) -> bool:
        """Whether a whole value is of the key's type."""
        return fits(value, FILE_LIST if self.items else self.value_type)

    def objection(self, value: Json) -> str:
        """Why the key cannot be given this whole value, as the rest of a sentence about it; or nothing."""
        if value is None and self.has_default and self.initial is None:
            return ""
        if not self.fits(value):
            wanted = "a list of files" if self.items else f"of type {self.value_type}"
            return f"should be {wanted}, not {type_name(value)}: {brief(value)}."
        return ""

    def objection_as_input(self, value: Json) -> str:
        """The same at the start of a run, where its choices count too."""
        if (objection := self.objection(value)) or self.choices is None or (value is None and self.has_default):
            return objection
        for item in value if self.value_type == "array" else [value]:
            if not any(same(item, choice) for choice in self.choices):
                words = [choice for choice in self.choices if isinstance(choice, str)]
                hint = suggestion(item[:100], words) if isinstance(item, str) else ""
                return f"should be one of {self.choices_text}, not {brief(item)}.{hint}"
        return ""

    def value_schema(self, file: JsonSchema = FILE_SCHEMA) -> JsonSchema:
        """Its values as a JSON Schema, with the choices, description and default. `file` describes one file."""
        schema: JsonSchema = {"type": self.value_type} if self.value_type else {}
        if self.items:
            schema["items"] = file
        elif self.takes_files:
            others = [{"type": one} for one in self.type if one != "file"] if isinstance(self.type, list) else []
            schema = {"anyOf": [file, *others]} if others else dict(file)
        if self.choices:
            schema |= {"items": {"enum": self.choices}} if self.value_type == "array" else {"enum": self.choices}
        if self.description:
            schema["description"] = self.description
        return schema if self.default is None else schema | {"default": self.default}

    @property
    def rule(self) -> KeyRule:
        op = Op.SET if self.merge == "replace" else Op(self.merge)
        whole = FILE_LIST if self.items else self.value_type
        return op, self.items if op == Op.APPEND else whole, self.constant

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.merge != "replace" and (isinstance(self.type, list) or not fits(_EMPTY[self.merge], self.type)):
            raise ValueError(f"merge '{self.merge}' needs the type {_MERGED_TYPE[self.merge]}")
        if self.items and self.value_type != "array":
            raise ValueError("items needs the type array")
        if self.default is not None and not self.fits(self.default):
            if self.takes_files:
                raise ValueError("a file cannot be a default. Use null, or [] for a list, to make it optional")
            raise ValueError(f"the default {brief(self.default)} is not of type {self.value_type}")
        if self.choices:
            self._check_choices(self.choices)
        if self.ttl is not None and self.scope != "conversation":
            raise ValueError('ttl needs "scope": "conversation"')
        return self

    def _check_choices(self, choices: list[Json]) -> None:
        if not self.input or self.takes_files:
            raise ValueError("only an input that is not a file can have choices")
        for choice in choices if self.value_type != "array" else ():
            if not self.fits(choice):
                raise ValueError(f"the choice {brief(choice)} is not of type {self.value_type}")
        if self.default is not None and (objection := self.objection_as_input(self.default)):
            raise ValueError(f"the default {objection.removesuffix('.')}")


class Edge(Settings):
    source: str = Field(alias="from")
    to: str
    port: str = "next"
    max: int | None = setting(None, "On a wire back to a loop's head: the rounds it may begin (default 25).", ge=0)


class McpServer(Settings):
    command: str | None = setting(None, "The program of a server that speaks over stdio.")
    args: list[str] = setting([], "Its arguments.")
    env: dict[str, str] = setting({}, "Its environment variables.")
    url: str | None = setting(None, "The address of a server that speaks streamable HTTP or SSE.")
    headers: dict[str, str] = setting({}, "Headers sent to that address.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        return self


class ToolSource(Settings):
    python: str | None = setting(None, "A Python file whose functions are tools, relative to the graph file.")
    mcp: McpServer | None = setting(None, "An MCP server.")
    graph: Annotated[str, Field(min_length=1)] | None = setting(
        None, "A graph file, relative to this one. It is one tool, which takes its inputs and gives its outputs."
    )
    data: list[str] = setting(
        [],
        "Files and folders that these tools read. An export takes them along, and reruns and the cache notice "
        "changes to them.",
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.python, self.mcp, self.graph].count(None) != 2:
            raise ValueError("give one of python, mcp and graph")
        return self


class Access(Settings):
    """How far the built-in tools may reach."""

    folder: str | None = setting(None, "The folder of the file tools, relative to the graph file.")
    hosts: list[str] = setting(
        [],
        "What the HTTP tools may reach: a host (on its default ports), host:port, host:* or an address such as "
        'https://host/path. "*" is any public host.',
    )
    data: list[str] | None = setting(
        None,
        "Files and folders in it for an export to take, relative to the graph file, where the folder holds more than "
        "the tools' documents.",
    )


class Chat(Settings):
    input: str | None = setting(None, "The input that takes the message.")
    output: str | None = setting(None, "The output that holds the reply.")


class Limits(Settings):
    """For the whole run, subgraphs included. A subgraph's own limits hold inside it too."""

    steps: int = setting(
        10_000, "Steps, nested ones included. The items of a for_each count only if you set this limit.", ge=1
    )
    seconds: Seconds | None = setting(None, "Running time, not counting pauses or waits for a person.")
    tokens: int | None = setting(None, "Model tokens, in and out.", ge=0)
    cost: float | None = setting(None, "Model cost in US dollars.", ge=0)


class Graph(Settings):
    json_schema: str | None = Field(None, alias="$schema")
    format: Literal[1] = 1
    id: Annotated[str, Field(min_length=1, max_length=200)] | None = setting(
        None, "Files with the same id are one graph, and share its conversations.", advanced=True
    )
    name: str | None = None
    description: Text | None = None
    state: dict[Key, StateKey] = Field(default_factory=dict)
    tools: dict[Identifier, ToolSource] = Field(default_factory=dict)
    access: Access | None = None
    secrets: list[Identifier] = Field(default_factory=list)
    triggers: dict[Identifier, Trigger] = Field(default_factory=dict)
    chat: Chat | None = None
    limits: Limits | None = None
    nodes: list[Json] = Field(max_length=MAX_NODES)
    """As they stand in the file. Each is validated by the class of its type."""
    edges: list[Edge] = Field(default_factory=list, max_length=MAX_EDGES)
    layout: dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]] = Field(default_factory=dict)
    annotations: list[dict[str, Json]] = Field(default_factory=list)

    @property
    def inputs(self) -> dict[str, StateKey]:
        return {name: key for name, key in self.state.items() if key.input}
