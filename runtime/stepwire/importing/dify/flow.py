"""A Dify file as blocks and the links between them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stepwire.importing.dify.fields import Fields, Selector, Unsupported
from stepwire.importing.dify.plain_apps import as_workflow
from stepwire.values import Json, as_text, brief

MAX_BLOCKS = 1_000
MAX_LINKS = 5_000
MAX_LEVELS = 6

REFERENCE = re.compile(r"\{\{#([a-zA-Z0-9_]{1,50}(?:\.[a-zA-Z_][a-zA-Z0-9_]{0,29}){1,10})#\}\}")
"""A variable in a text."""
ROOTS = ("start", "trigger-schedule", "trigger-webhook", "trigger-plugin", "datasource")
CONTAINERS = ("iteration", "loop")
BEGIN, END = "<begin>", "<end>"
"""Stand for the beginning and the end of a level, in the place of a block's id."""
NEXT, FAILED = "source", "fail-branch"
"""The handles that any block may have."""

ONLY_FOR_THE_EDITOR = (
    *("type", "title", "desc", "selected", "width", "height", "version", "isInIteration", "isInLoop"),
    *("iteration_id", "loop_id", "isIterationStart", "startNodeType", "start_node_id"),
)
_DRAWING = (
    *("type", "width", "height", "positionAbsolute", "sourcePosition", "targetPosition", "zIndex", "extent", "style"),
    *("selected", "selectable", "draggable", "dragging", "focusable", "hidden", "measured", "resizing", "animated"),
)


class Link(NamedTuple):
    source: str
    handle: str
    target: str


@dataclass(eq=False)
class Block:
    id: str
    type: str
    title: str
    data: Fields
    parent: str | None
    at: tuple[float, float] | None
    """Within its parent."""
    size: tuple[float, float]


@dataclass
class Flow:
    file: Fields
    workflow: Fields
    is_chat: bool
    blocks: dict[str, Block] = field(default_factory=dict)
    notes: list[Block] = field(default_factory=list)
    levels: dict[str | None, list[Block]] = field(default_factory=lambda: defaultdict(list))
    links: dict[str | None, list[Link]] = field(default_factory=lambda: defaultdict(list))
    """By level."""
    stray_links: int = 0
    """How many lead nowhere, or from one level into another."""
    reads: Counter[Selector] = field(default_factory=Counter)
    """How often each output is read."""

    def of_type(self, *types: str) -> list[Block]:
        return [block for block in self.blocks.values() if block.type in types]

    def inside(self, container: Block) -> Iterator[Block]:
        """At any depth."""
        for block in self.levels[container.id]:
            yield block
            yield from self.inside(block)

    def around(self, block: Block) -> Iterator[Block]:
        """The containers that hold it, the innermost first."""
        while block.parent:
            yield (block := self.blocks[block.parent])


def read_flow(data: Json) -> Flow:
    if not isinstance(data, dict) or not (data.get("workflow") or data.get("model_config")):
        raise Unsupported("It is not a Dify app, which has a workflow or a model_config. In Dify, choose Export DSL.")
    file = Fields(data)
    mode = file.part("app").text("mode")
    workflow = file.part("workflow") if file.get("workflow") else Fields(as_workflow(file.part("model_config"), mode))
    flow, graph = Flow(file, workflow, is_chat=mode.endswith("chat")), workflow.part("graph")
    graph.ignore("viewport")
    nodes, edges = graph.parts("nodes", MAX_BLOCKS), graph.parts("edges", MAX_LINKS)
    for block in map(_block, nodes):
        if block.type in ("", "note", "custom-note"):
            flow.notes.append(block)
        elif block.id in ("", BEGIN, END, "sys", "env", "conversation"):
            raise Unsupported(f"One of its nodes has the id {brief(block.id)}, which no node can have.")
        elif flow.blocks.setdefault(block.id, block) is not block:
            raise Unsupported(f"Two of its nodes have the id {brief(block.id)}.")
    if not flow.of_type(*ROOTS):
        raise Unsupported("It has no start node.")
    _add_links(flow, edges)
    for block in flow.blocks.values():
        flow.levels[block.parent].append(block)
        flow.reads.update(selector[:2] for selector in selectors_in(block.data.raw))
    return flow


def _block(node: Fields) -> Block:
    node.ignore(*_DRAWING)
    data, position = Fields(node.get("data")), Fields(node.get("position"))
    data.ignore(*ONLY_FOR_THE_EDITOR, *(key for key in data.raw if key.startswith("_")))
    kind = data.text("type")
    if kind == "variable-assigner":  # The aggregator's first name.
        kind = "variable-aggregator"
    parent = node.text("parentId") or data.text("iteration_id") or data.text("loop_id") or None
    at = (position.number("x"), position.number("y")) if position.raw else None
    size = data.number("width") or node.number("width", 240), data.number("height") or node.number("height", 90)
    return Block(node.text("id"), kind, " ".join(data.text("title").split()), data, parent, at, size)


def _add_links(flow: Flow, edges: list[Fields]) -> None:
    """A container's start block is left out, and its links begin at BEGIN."""
    for block in (*flow.blocks.values(), *flow.notes):
        if block.type in ROOTS or block.parent not in flow.blocks or flow.blocks[block.parent].type not in CONTAINERS:
            block.parent = None
    for block in flow.blocks.values():
        if any(depth >= MAX_LEVELS for depth, _ in enumerate(flow.around(block))):
            raise Unsupported(f"Its iterations and loops are nested more than {MAX_LEVELS} deep.")
    starts = {block.id: flow.blocks.pop(block.id) for block in flow.of_type("iteration-start", "loop-start")}
    for block in flow.of_type(*ROOTS):
        flow.links[None].append(Link(BEGIN, block.id, block.id))
    for block in flow.of_type(*CONTAINERS):
        if (first := flow.blocks.get(block.data.text("start_node_id"))) and first.parent == block.id:
            flow.links[block.id].append(Link(BEGIN, NEXT, first.id))
    for edge in edges:
        edge.ignore(*_DRAWING, "data", "sourceHandle", "targetHandle")
        source = flow.blocks.get(edge.text("source")) or starts.get(edge.text("source"))
        target = flow.blocks.get(edge.text("target"))
        if not source or not target or source.parent != target.parent or target.type in ROOTS:
            flow.stray_links += 1
        elif source.id in starts:
            flow.links[target.parent].append(Link(BEGIN, NEXT, target.id))
        else:
            flow.links[target.parent].append(Link(source.id, edge.text("sourceHandle", NEXT), target.id))


def normalised(selector: Selector) -> Selector:
    """Older files read a system variable as an output of the start block."""
    parts = tuple(".".join(selector[1:]).split("."))
    return parts if len(parts) > 1 and parts[0] == "sys" else selector


def selectors_in(value: Json) -> Iterator[Selector]:
    """Those that a block's settings hold, and other lists of texts that look like one."""
    if isinstance(value, str):
        yield from (normalised(tuple(found.split("."))) for found in REFERENCE.findall(value))
    elif isinstance(value, list) and len(value) > 1 and all(isinstance(part, str | int) for part in value):
        yield normalised(tuple(map(as_text, value)))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from selectors_in(item)


def handles_of(block: Block) -> list[str]:
    """The ways in which a block can end. It takes exactly one."""
    data = block.data.raw

    def named(key: str, id_key: str) -> list[str]:
        listed = data.get(key) if isinstance(data.get(key), list) else []
        return [as_text(item.get(id_key)) for item in listed or () if isinstance(item, dict)]

    own = {
        "if-else": [*(named("cases", "case_id") if data.get("cases") is not None else ["true"]), "false"],
        "question-classifier": named("classes", "id"),
        "human-input": [*named("user_actions", "id"), "__timeout"],
    }
    failure = [FAILED] if data.get("error_strategy") == FAILED else []
    return list(dict.fromkeys([*(own.get(block.type) or [NEXT]), *failure]))
