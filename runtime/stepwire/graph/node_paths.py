"""Paths such as `refund/check`, by which users name a node inside a subgraph."""

from __future__ import annotations

from collections.abc import Iterable

from stepwire.errors import UsageError, suggestion
from stepwire.graph.program import Program


def check_nodes(root: Program, paths: Iterable[str], purpose: str) -> None:
    """Refuse a path that leads to no node, since its mock or fault would silently do nothing."""
    for path in paths:
        if (last := root.trail(path)[-1]).node is None:
            raise UsageError(f"There is no node '{path}' to {purpose}.{suggestion(last.name, last.program.plan.ids)}")
