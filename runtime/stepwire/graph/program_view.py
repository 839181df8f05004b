"""What a node may know of the graph that it stands in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from stepwire.graph.model import Access, Graph, StateKey, ToolSource
from stepwire.graph.plan import Plan

NodeType = TypeVar("NodeType", covariant=True)


class ProgramView(Protocol[NodeType]):
    """The part of `program.Program` that nodes read. A program is made of nodes, so they cannot import its class."""

    graph: Graph
    plan: Plan
    folder: Path
    tools: dict[str, ToolSource]
    secrets: list[str]
    access: Access
    functions: Mapping[str, Callable[..., object]]

    @property
    def nodes(self) -> Sequence[NodeType]: ...

    @property
    def included(self) -> Mapping[str, ProgramView[NodeType]]: ...

    @property
    def graph_tools(self) -> Mapping[str, ProgramView[NodeType]]: ...

    @property
    def inputs(self) -> Mapping[str, StateKey]: ...

    @property
    def keys(self) -> Mapping[str, StateKey]: ...

    @property
    def known_keys(self) -> frozenset[str]: ...
