"""An evaluation as one web page. It has no script and loads nothing, so it can be mailed or kept by CI."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from stepwire.colors import css_variables
from stepwire.errors import counted, duration
from stepwire.evaluation import wording
from stepwire.evaluation.confusion import confusion_of
from stepwire.evaluation.divergence import partings_of
from stepwire.evaluation.filters import Trait, traits_of
from stepwire.evaluation.results import Case, Cell, Evaluation
from stepwire.evaluation.summary import Summary, meets
from stepwire.values import Json, as_text
from stepwire.values.files import described, with_files_replaced

MOST_CELLS = 3_000
"""A browser is slow with many more. Cases that regress or fail come first."""
_LONGEST_TEXT = 2_000


class _Row(NamedTuple):
    case: Case
    cells: list[list[Cell]]
    """The repeats of each variant."""
    traits: list[str]


def html_report(summary: Summary) -> str:
    evaluation, heading = summary.evaluation, summary.evaluation.heading
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": _shown, "counted": counted, "duration": duration}
    rows, folder = _rows(evaluation), files(__name__)
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        style=css_variables() + (folder / "page.css").read_text("utf-8"),
        summary=summary,
        heading=heading,
        started=datetime.fromtimestamp(heading.started).astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        wording=wording,
        meets=meets,
        rows=rows[: max(MOST_CELLS // (len(heading.variants) * heading.repeats), 1)],
        counts={trait.name: sum(trait.name in row.traits for row in rows) for trait in Trait},
        confusions=[
            (variant, score, confusion)
            for score in heading.scores
            for variant in heading.variants
            if (confusion := confusion_of(evaluation, variant, score)) and confusion.mistakes
        ],
        partings=[
            (variant, parting)
            for variant in heading.variants
            for parting in partings_of(evaluation, variant)[:3]
            if not parting.could_be_chance
        ],
    )


def _rows(evaluation: Evaluation) -> list[_Row]:
    cells: defaultdict[tuple[int, str], list[Cell]] = defaultdict(list)
    for cell in sorted(evaluation.cells, key=lambda cell: cell.repeat):
        cells[cell.case, cell.variant].append(cell)
    rows = []
    for number, case in enumerate(evaluation.cases):
        own = [cells[number, variant] for variant in evaluation.heading.variants]
        rows.append(_Row(case, own, [str(trait.name) for trait in traits_of(own, own[0])]))
    return sorted(rows, key=lambda row: (Trait.REGRESSES.name not in row.traits, Trait.FAILS.name not in row.traits))


def _shown(value: Json) -> str:
    text = as_text(with_files_replaced(value, described))
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
