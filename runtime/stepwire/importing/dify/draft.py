"""What an import has made so far."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from stepwire.graph.editing.edits import fresh_name, is_good_name
from stepwire.graph.file import Document
from stepwire.graph.settings import inserting
from stepwire.importing.dify.assignments import by_variable
from stepwire.importing.dify.fields import Selector
from stepwire.importing.dify.flow import Block, Flow
from stepwire.importing.dify.paths import Paths
from stepwire.importing.dify.values import Value
from stepwire.importing.keys import Keys
from stepwire.importing.report import Difference, Gap
from stepwire.values import Json

_LONGEST_NAME = 32
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


class Exit(NamedTuple):
    node: str
    port: str = "next"


@dataclass(eq=False)
class Scope:
    outer: Scope | None = None
    state: dict[str, dict[str, Json]] = field(default_factory=dict)
    nodes: dict[str, dict[str, Json]] = field(default_factory=dict)
    wires: dict[tuple[Exit, str], int | None] = field(default_factory=dict)
    """Each with its `max`."""
    owners: dict[str, Block | None] = field(default_factory=dict)
    """The block that each node was made for."""
    inputs: dict[str, Json] = field(default_factory=dict)
    """What the subgraph is given."""
    _passed: dict[str, Value] = field(default_factory=dict)

    def add(self, node: dict[str, Json], owner: Block | None = None) -> None:
        self.nodes[node["id"]], self.owners[node["id"]] = node, owner

    def wire(self, sources: list[Exit], target: str, rounds: int | None = None) -> None:
        self.wires |= {(source, target): rounds for source in sources}

    def passed_in(self, value: Value, wanted: str, draft: Draft) -> Value:
        """A value of the outer scope, as an input of this one."""
        value = value.or_null()
        if value.code not in self._passed:
            keeps_name = value.code in draft.names and value.code not in self.state
            name = value.code if keeps_name else draft.name(wanted, "value")
            self.state[name], self.inputs[name] = {"input": True}, inserting(value.code)
            self._passed[value.code] = replace(value, code=name)
        return self._passed[value.code]


@dataclass
class Converted:
    """What later blocks need to know of one."""

    scope: Scope
    entry: str | None = None
    exits: dict[str, list[Exit]] = field(default_factory=dict)
    """By handle."""
    outputs: dict[str, Value] = field(default_factory=dict)
    key: str | None = None
    """The state key that is set once it has succeeded."""
    gives_anything: bool = False
    """Whether it has outputs besides those listed, as fields of its key."""
    nodes: list[str] = field(default_factory=list)
    """Those whose failure is the block's."""
    choice: str | None = None
    """An expression for the port that it took, if that is not its result."""
    shape: Callable[[dict[str, Json]], Json] | None = None
    """Makes its result from its outputs, if those are not simply its fields."""


@dataclass
class ChatPlan:
    said: str | None = None
    """The key that collects the replies. Without one, each answer is an end."""
    history: str | None = None
    recorder: str | None = None
    """The block that adds the turn to the history. Without one, a helper does at the end."""


class Draft:
    def __init__(self, flow: Flow, folder: str, default_model: bool) -> None:
        self.flow, self.default_model = flow, default_model
        self.folder = folder
        """For the graph's tools and documents, relative to it."""
        self.documents_folder = f"{folder}/documents"
        self.assignments = by_variable(flow)
        self.main = Scope()
        self.chooser: tuple[str, str] | None = None
        """If a run can begin in several ways: the node that chooses one, and the input that it goes by."""
        self.chat = ChatPlan()
        self.names: set[str] = set()
        """Of nodes and keys, in all scopes."""
        self.ids: dict[str, str] = {}
        """The id of each block's own node."""
        self.variables: dict[Selector, Value] = {}
        """Those that belong to no block: `sys`, `env` and `conversation`."""
        self.converted: dict[str, Converted] = {}
        self.paths: dict[str | None, Paths] = {}
        """By level."""
        self.drawn_loops: list[str] = []
        """The containers whose blocks are drawn in the graph around them, with a wire back."""
        self.tools: dict[str, dict[str, Json]] = {}
        self.server_users: dict[str, str] = {}
        """The first node that uses each MCP server."""
        self.triggers: dict[str, dict[str, Json]] = {}
        self.hosts: list[str] = []
        self.files: dict[str, str] = {}
        self.folders: list[str] = []
        self.datasets: dict[frozenset[str], str] = {}
        """The subfolder for each set of knowledge bases."""
        self.keys = Keys()
        self.missing: list[Gap] = []
        self.differences: list[Difference] = []
        self._remarks: list[str] = []
        self.helpers: list[str] = []

    @property
    def start(self) -> str:
        """The start node, which is made first."""
        return next(iter(self.main.nodes))

    def differs(self, why: str) -> None:
        """For what holds of the whole flow. It is listed at the start node."""
        self._remarks.append(why)

    def all_differences(self) -> list[Difference]:
        return [*(Difference(self.start, why) for why in self._remarks), *self.differences]

    def name(self, title: str, fallback: str = "node") -> str:
        """A free name that reads like the title, in its script."""
        letters = _HUMP.sub(" ", unicodedata.normalize("NFKC", self.keys.hidden(title)[:200])).lower()
        words = re.findall(r"[^ _]+", "".join(one if f"a{one}".isidentifier() else " " for one in letters))
        while len(words) > 1 and len("_".join(words)) > _LONGEST_NAME:
            words.pop()
        wanted = "_".join(words)[:_LONGEST_NAME]
        choices = (wanted, f"{wanted}_1" if wanted else "", f"{fallback}_{wanted}".rstrip("_"), fallback, "node")
        return self._take(next(filter(is_good_name, choices)))

    def exact_name(self, wanted: str) -> str:
        """That very name, if a key can have it."""
        is_usable = is_good_name(wanted) and wanted not in self.names
        return self._take(wanted) if is_usable else self.name(f"{wanted} value", "input")

    def _take(self, wanted: str) -> str:
        self.names.add(name := fresh_name(wanted, self.names))
        return name

    def checkpoint(self, scope: Scope) -> Callable[[], None]:
        """Gives a function that takes back all that is added from now on."""
        lists: list[list[Any]] = [self.missing, self.differences, self.helpers]
        lists += [self.hosts, self.folders, self.drawn_loops]
        tables: list[dict[Any, Any]] = [scope.nodes, scope.wires, scope.owners, self.tools, self.files]
        tables += [self.datasets, self.server_users, self.triggers]
        sizes: list[tuple[Any, int]] = [(part, len(part)) for part in (*lists, *tables)]

        def take_back() -> None:
            for part, size in sizes:
                while len(part) > size:
                    part.pop() if isinstance(part, list) else part.popitem()

        return take_back

    def declare(self, name: str, settings: Mapping[str, Json]) -> None:
        self.main.state[name] = dict(settings)


def all_nodes(document: Document) -> Iterator[dict[str, Json]]:
    """Those of inline subgraphs too. An import gives no two of them one id."""
    for node in document["nodes"]:
        yield node
        if isinstance(node.get("graph"), dict):
            yield from all_nodes(node["graph"])
