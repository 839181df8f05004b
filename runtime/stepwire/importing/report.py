"""What an import has to say. The graph holds the same findings, in its placeholders and its nodes' to-do lists."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Need = Literal["replacement", "key", "documents", "server", "package"]


class Gap(NamedTuple):
    """Something that must be supplied before the graph can run."""

    node: str
    why: str
    needs: Need


class Difference(NamedTuple):
    """A place where the graph will not behave as the original did."""

    node: str
    why: str


@dataclass
class Report:
    graph: Path
    missing: list[Gap] = field(default_factory=list)
    differs: list[Difference] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """Those that now hold a key from the file."""
    helpers: list[str] = field(default_factory=list)
    """The nodes that have no counterpart in the original."""
