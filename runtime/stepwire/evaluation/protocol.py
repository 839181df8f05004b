"""What the studio and `worker` say to each other, besides the types of `results`.

A request is a line of JSON: `id`, `do` (a method of the worker) and that method's arguments. The worker answers with
any number of lines that have `id` and a `part`, and then with one that has `id` and a `value` or a `refusal`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from stepwire.evaluation.results import Case, Cell, Heading
from stepwire.evaluation.summary import Agreement, VariantSummary
from stepwire.graph.file import Document


@dataclass
class Source:
    """An evaluation file and its graph as they are in the studio, saved or not."""

    path: Path
    document: Document
    graph: Document


@dataclass
class BatchSource:
    """A graph as it is in the studio, and the table to run it on."""

    path: Path
    graph: Document
    table: Path
    columns: dict[str, str]
    """By input, the column that holds it, where their names differ."""


@dataclass
class Part:
    """More of an evaluation. Its heading comes first, and then its cases, and then its cells."""

    heading: Heading | None = None
    cases: list[Case] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    doing: str | None = None
    """What a run is waiting for, such as a model that is being fetched."""


@dataclass
class Figures:
    variants: dict[str, VariantSummary]
    earlier: VariantSummary | None
    """Of the baseline, if that is a variant of another evaluation."""
    agreement: dict[str, Agreement]
    """By judge."""
    caveats: list[str]
    """What failed or was left out."""


@dataclass
class TableHeader:
    columns: list[str]
    unmatched: list[str]
    """The required inputs that no column is named after."""
