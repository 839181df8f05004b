"""A graph made ready to run: its nodes validated, its shape planned and the graphs that it includes loaded."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from stepwire.errors import Failure, GraphError, Problem, UsageError, suggestion
from stepwire.graph.file import Document, check_format, read_document
from stepwire.graph.model import Access, Graph, KeyRule, Limits, StateKey, ToolSource
from stepwire.graph.node import Node
from stepwire.graph.plan import Plan
from stepwire.graph.validation import parse_node, program_problems, shape_problems, validated
from stepwire.values import Json
from stepwire.values.handoffs import HANDOFFS
from stepwire.values.operations import Op

MAX_GRAPH_NESTING = 20
UNSAVED = "untitled.json"

Functions = Mapping[str, Callable[..., object]]


class Bundle(TypedDict):
    """A graph and those that it includes, as one JSON value."""

    path: str | None
    file: str
    """The outermost graph's key in `files`."""
    files: dict[str, Document]
    functions: NotRequired[list[str]]
    """The names of the Python functions that were handed over as tools."""


class Stop(NamedTuple):
    """A node on the way along a path."""

    program: Program
    name: str
    path: str

    @property
    def node(self) -> Node | None:
        return self.program.node(self.name) if self.name in self.program.plan.number else None


class Program:
    """Make one with `load_program`, `build_program` or `from_bundle`. Any number of runs can share it."""

    def __init__(self, loader: _Loader, document: Document, file: str, key: str, around: Program | None) -> None:
        """`around` is the graph in which an inline graph stands; it lends its tools, secrets and access."""
        self.document = document
        self.file = file
        """The graph's file, relative to the folder of the outermost graph."""
        self.key = key
        """Unique among the programs of one `family`: the file, and for an inline graph the nodes that lead to it."""
        self.root_path = loader.path
        self.folder = (loader.folder / file).parent
        self.functions = loader.functions
        """Python functions that were handed over as tools, by name."""
        self._files = loader.files
        self.graph, self.nodes = _parse(document)
        graph = self.graph
        self.tools: dict[str, ToolSource] = (around.tools if around else {}) | graph.tools
        self.secrets: list[str] = (around.secrets if around else []) + graph.secrets
        self.access: Access = graph.access or (around.access if around else Access())
        self.limits = graph.limits or Limits()
        roles = {node.role: number for number, node in enumerate(self.nodes)}
        self.start, self.catch = roles["start"], roles.get("catch")
        self.plan = Plan(
            [node.id for node in self.nodes],
            [(edge.source, edge.port, edge.to, edge.max) for edge in graph.edges],
            [node.id for node in self.nodes if node.role in ("start", "catch")],
        )
        self.included: dict[str, Program] = {}
        """Its subgraphs, by the path of the steps that run each: a node's id, or `node/tool` for a graph tool."""
        self.graph_tools: dict[str, Program] = {}
        """The graphs among its tools, by name."""
        self.depth = 0
        """How many levels of subgraphs it has."""

    @cached_property
    def name(self) -> str:
        return graph_name(self.document, Path(self.file))

    @cached_property
    def inputs(self) -> dict[str, StateKey]:
        return self.graph.inputs

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The inputs, by the other names that they may be given by."""
        return {key.alias: name for name, key in self.inputs.items() if key.alias and key.alias not in self.inputs}

    def unaliased(self, inputs: Mapping[str, Json]) -> dict[str, Json]:
        return {self.aliases.get(name, name): value for name, value in inputs.items()}

    @cached_property
    def keys(self) -> dict[str, StateKey]:
        """The declared keys, and as `node/key` the conversation keys of included graphs, which this one carries."""
        carried = {
            f"{node}/{name}": inner.keys[name]
            for node, inner in self.included.items()
            for name in inner.conversation_keys
        }
        return self.graph.state | carried

    @cached_property
    def known_keys(self) -> frozenset[str]:
        """Those that are declared, and those that a step may write."""
        return frozenset(("error", *self.keys, *(key for node in self.nodes for key in node.writes())))

    @cached_property
    def key_rules(self) -> dict[str, KeyRule]:
        return {name: key.rule for name, key in self.keys.items()} | {HANDOFFS: (Op.APPEND, None, False)}

    @cached_property
    def conversation_keys(self) -> frozenset[str]:
        return frozenset(name for name, key in self.keys.items() if key.scope == "conversation")

    @cached_property
    def initial_state(self) -> dict[str, Json]:
        return {name: key.initial for name, key in self.keys.items() if key.has_default or key.merge != "replace"}

    @cached_property
    def needs(self) -> list[str]:
        return [node.needs for node in self.nodes]

    def check_value(self, name: str, value: Json) -> None:
        """Raise UsageError unless a key may be given this whole value from outside."""
        if (key := self.keys.get(name)) and (objection := key.objection(value)):
            raise UsageError(f"'{name}' {objection}")

    def node(self, name: str) -> Node:
        return self.nodes[self.plan.number[name]]

    def trail(self, path: str) -> list[Stop]:
        """The nodes along a path such as `refund/check`, outermost first. The last may be one that its graph lacks.

        A path may go on into a node's own nested steps, as `desk/model` does. The trail then ends at that node.
        """
        program, names, place, stops = self, path.split("/"), 0, []
        while place < len(names):
            stops.append(Stop(program, names[place], "/".join(names[: place + 1])))
            size = next((size for size in (1, 2) if "/".join(names[place : place + size]) in program.included), 0)
            if not size:
                break
            program, place = program.included["/".join(names[place : place + size])], place + size
        return stops

    def around(self, path: str) -> Program:
        """The graph that holds the node at a path, or the node that the path leads into."""
        return self.trail(path)[-1].program if "/" in path else self

    @cached_property
    def family(self) -> dict[str, Program]:
        """This program and all that it includes, by key."""
        found = {self.key: self}
        for inner in self.included.values():
            found |= inner.family
        return found

    @property
    def family_nodes(self) -> list[Node]:
        return [node for program in self.family.values() for node in program.nodes]

    @cached_property
    def limits_usage(self) -> bool:
        """Whether a graph of the family has a limit of tokens or cost."""
        return any(one.limits.tokens is not None or one.limits.cost is not None for one in self.family.values())

    @cached_property
    def uses_memory(self) -> bool:
        """Whether a node of the family needs the store of long-term memory."""
        return any(node.needs_to_run().store for node in self.family_nodes)

    @property
    def family_secrets(self) -> list[str]:
        return sorted({name for program in self.family.values() for name in program.secrets})

    def check_inputs(self, inputs: Mapping[str, Json]) -> None:
        declared, faults = self.inputs, []
        for name, value in inputs.items():
            if name not in declared:
                known = f" Its inputs are: {', '.join(declared)}." if declared else " It takes none."
                faults.append(f"The graph has no input '{name}'.{suggestion(name, declared) or known}")
            elif objection := declared[name].objection_as_input(value):
                faults.append(f"The input '{name}' {objection}")
        faults += [_missing(name, key) for name, key in declared.items() if key.required and name not in inputs]
        if faults:
            raise Failure("arguments", " ".join(faults))

    def bundle(self) -> Bundle:
        path = str(self.root_path) if self.root_path else None
        bundle: Bundle = {"path": path, "file": self.file, "files": self._files}
        if self.functions:
            bundle["functions"] = sorted(self.functions)
        return bundle


def graph_name(document: Document, path: Path | None) -> str:
    return str(document.get("name") or Path(path or UNSAVED).stem)


def load_program(path: Path, functions: Functions | None = None) -> Program:
    return build_program(read_document(path), path, functions)


def build_program(document: Document, path: Path | None = None, functions: Functions | None = None) -> Program:
    """Raises a GraphError with every error found. Paths are relative to `path`, or to the current folder."""
    program, problems = inspect_document(document, path, functions)
    errors = [problem for problem in problems if problem.severity == "error"]
    if program is None or errors:
        raise GraphError(errors)
    return program


def inspect_document(
    document: Document, path: Path | None = None, functions: Functions | None = None
) -> tuple[Program | None, list[Problem]]:
    """The program, unless the graph is too broken to have a shape, and the problems found on the way."""
    loader = _Loader(path and path.absolute(), functions or {})
    try:
        check_format(document, "The document")
        program = loader.load(path.name if path else UNSAVED, document)
    except GraphError as error:
        return None, error.problems
    return program, list(_problems(program, (), set()))


def from_bundle(bundle: Bundle, functions: Functions | None = None) -> Program:
    """A graph as it was once run. Its files, tools included, need not exist any more."""
    loader = _Loader(Path(bundle["path"]) if bundle["path"] else None, functions or {}, bundle["files"])
    return loader.load(bundle["file"])


def _missing(name: str, key: StateKey) -> str:
    about = " ".join((key.description or "").split()).rstrip(".")[:200]
    choices = f" Its choices are {key.choices_text}." if key.choices else ""
    return f"The input '{name}' is missing{f' ({about})' if about else ''}.{choices}"


def _problems(program: Program, inside: tuple[str, ...], seen: set[str]) -> Iterator[Problem]:
    seen.add(program.key)
    yield from (problem._replace(inside=inside) for problem in program_problems(program))
    for node, inner in program.included.items():
        if inner.key not in seen:
            yield from _problems(inner, (*inside, *node.split("/")), seen)


def _parse(document: Document) -> tuple[Graph, list[Node]]:
    graph = validated(Graph, document)
    nodes, problems = [], []
    for data in graph.nodes:
        try:
            nodes.append(parse_node(data))
        except GraphError as error:
            problems += error.problems
    problems += shape_problems(graph, nodes)
    if problems:
        raise GraphError(problems)
    return graph, nodes


class _Loader:
    def __init__(self, path: Path | None, functions: Functions, files: dict[str, Document] | None = None) -> None:
        self.path, self.functions = path, functions
        self.folder = path.parent if path else Path.cwd()
        self.files = dict(files or {})
        self._programs: dict[str, Program] = {}
        self._open: list[str] = []

    def load(self, file: str, document: Document | None = None) -> Program:
        if file in self._open:
            chain = " → ".join([*self._open[self._open.index(file) :], file])
            raise GraphError([Problem("error", None, f"A subgraph includes itself ({chain}). Use a loop instead.")])
        if file not in self._programs:
            self.files[file] = document or self.files.get(file) or read_document(self.folder / file)
            self._programs[file] = self._build(self.files[file], file, file, None)
        return self._programs[file]

    def _build(self, document: Document, file: str, key: str, around: Program | None) -> Program:
        too_deep = Problem("error", None, f"Subgraphs are nested more than {MAX_GRAPH_NESTING} deep.")
        if len(self._open) > MAX_GRAPH_NESTING:
            raise GraphError([too_deep])
        program = Program(self, document, file, key, around)
        self._open.append(key)
        self._load_graph_tools(program)
        for node in program.nodes:
            for name in _graph_tools_of(node, program):
                program.included[f"{node.id}/{name}"] = program.graph_tools[name]
            if (included := node.included()) is None:
                continue
            try:
                if isinstance(included, str):
                    program.included[node.id] = self._load_beside(file, included)
                else:
                    program.included[node.id] = self._build(included, file, f"{key}#{node.id}", program)
            except GraphError as error:
                raise GraphError([_within(node, problem) for problem in error.problems]) from None
        self._open.pop()
        program.depth = max((inner.depth + 1 for inner in program.included.values()), default=0)
        if program.depth > MAX_GRAPH_NESTING:
            raise GraphError([too_deep])
        return program

    def _load_beside(self, file: str, relative: str) -> Program:
        return self.load(posixpath.normpath(posixpath.join(posixpath.dirname(file), relative.replace("\\", "/"))))

    def _load_graph_tools(self, program: Program) -> None:
        for name, source in program.tools.items():
            try:
                if source.graph:
                    program.graph_tools[name] = self._load_beside(program.file, source.graph)
            except GraphError as error:
                raise GraphError([_of_tool(name, problem) for problem in error.problems]) from None


def _graph_tools_of(node: Node, program: Program) -> list[str]:
    """Those that the node names, or that fit a pattern which it names."""
    named = node.names_of("tool") if program.graph_tools else []
    return [name for name in program.graph_tools if any(fnmatchcase(name, pattern) for pattern in named)]


def _of_tool(name: str, problem: Problem) -> Problem:
    place = f" at '{'/'.join((*problem.inside, problem.node))}'" if problem.node else ""
    return Problem(problem.severity, None, f"The graph of the tool '{name}'{place}: {problem.message}", "tools")


def _within(node: Node, problem: Problem) -> Problem:
    if problem.node is None:
        return problem._replace(node=node.id, setting=next(iter(node.settings_with(names="graph")), None))
    return problem._replace(inside=(node.id, *problem.inside))
