"""Where a score matches labels: which expected label was answered with which."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from stepwire.evaluation.results import Cell, Evaluation
from stepwire.values import Json, as_text

MOST_LABELS = 200
_MOST_STRAYS = 5
_OTHER, _FAILED, _EMPTY = "(something else)", "(failed)", "(empty)"


@dataclass(slots=True)
class Square:
    expected: int
    got: int
    """Places in `Confusion.labels`."""
    cases: list[int]
    """A case comes once for each repeat that landed here."""


@dataclass(slots=True)
class Confusion:
    labels: list[str]
    """The expected labels, which are the rows, and then the answers that no case expects. All are columns."""
    rows: int
    squares: list[Square]
    """Those that are not empty, the fullest first."""

    @property
    def mistakes(self) -> list[Square]:
        return [square for square in self.squares if square.expected != square.got]


def confusion_of(evaluation: Evaluation, variant: str, score: str) -> Confusion | None:
    """None unless the score matches a column that holds labels: a few values, of which at least one recurs."""
    rule = evaluation.heading.scores[score]
    scored = [
        cell
        for cell in evaluation.cells
        if cell.variant == variant and score in cell.scores and cell.scores[score].expected is not None
    ]
    wanted = {cell.case: _label(cell.scores[score].expected) for cell in scored}
    spelling = {label.casefold(): label for label in sorted(set(wanted.values()), reverse=True)}
    if rule.kind not in ("match", "contains") or not 0 < len(spelling) <= min(MOST_LABELS, len(wanted) - 1):
        return None

    def spelled(label: str) -> str:
        return spelling.get(label.casefold()) or spelling.get(label.casefold().removesuffix(".")) or label

    def answer(cell: Cell) -> str:
        result = cell.scores[score]
        if cell.error or result.failed:
            return _FAILED
        return spelled(wanted[cell.case] if result.passed else _label(result.got))

    answers = list(map(answer, scored))
    rows = [spelling[folded] for folded in sorted(spelling)]
    strays = Counter(label for label in answers if label != _FAILED and label.casefold() not in spelling)
    labels = rows + [label for label, _ in strays.most_common(_MOST_STRAYS)]
    labels += [_OTHER] * (len(strays) > _MOST_STRAYS) + [_FAILED] * (_FAILED in answers)
    place = {label: number for number, label in enumerate(labels)}
    cases = defaultdict(list)
    for cell, got in zip(scored, answers, strict=True):
        cases[place[spelling[wanted[cell.case].casefold()]], place[got if got in place else _OTHER]].append(cell.case)
    squares = [Square(expected, got, sorted(found)) for (expected, got), found in sorted(cases.items())]
    return Confusion(labels, len(rows), sorted(squares, key=lambda square: -len(square.cases)))


def _label(value: Json) -> str:
    return " ".join(as_text(value).split()) or _EMPTY
