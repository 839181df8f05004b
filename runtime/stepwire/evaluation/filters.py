"""Which cases deserve a look: those that fail, that got worse, or whose repeats disagree."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntFlag, auto

from stepwire.evaluation.results import Cell, Evaluation
from stepwire.values import as_text

_NOTICEABLE = 0.05
"""A score that is a number, such as closeness of meaning, must move this far to count as a change."""


class Trait(IntFlag):
    FAILS = auto()
    REGRESSES = auto()
    """A variant does worse on it than the baseline does."""
    UNSTABLE = auto()
    """Some repeats of one variant pass, and others fail."""


def traits_of(variants: Sequence[Sequence[Cell]], baseline: Sequence[Cell]) -> Trait:
    """Of one case, given the repeats that each variant and the baseline have of it so far."""
    found = Trait(0)
    for repeats in variants:
        verdicts = {cell.passed for cell in repeats}
        if False in verdicts:
            found |= Trait.FAILS
        if len(verdicts) > 1:
            found |= Trait.UNSTABLE
        if is_worse(repeats, baseline):
            found |= Trait.REGRESSES
    return found


def is_worse(repeats: Sequence[Cell], baseline: Sequence[Cell]) -> bool:
    """Whether more of its runs fail, or any score that both have is lower. A gain in another score does not hide it."""
    if not repeats or not baseline or repeats is baseline:
        return False
    if _failed_share(repeats) > _failed_share(baseline):
        return True
    pairs = ((_mean(repeats, name), _mean(baseline, name)) for name in repeats[0].scores)
    return any(now is not None and before is not None and before - now >= _NOTICEABLE for now, before in pairs)


def cases_with(evaluation: Evaluation, text: str) -> list[int]:
    """Those that have the text, in any case, in a column, an output, an error or a score's reason."""

    def has_it(*values: object) -> bool:
        return any(wanted in as_text(value).casefold() for value in values if value is not None)

    wanted = text.casefold()
    found = {number for number, case in enumerate(evaluation.cases) if has_it(case.name, *case.row.values())}
    for cell in evaluation.cells:
        reasons = (score.reason for score in cell.scores.values())
        if cell.case not in found and has_it(*cell.outputs.values(), *reasons, cell.error and cell.error["message"]):
            found.add(cell.case)
    return sorted(found)


def _failed_share(repeats: Sequence[Cell]) -> float:
    return sum(cell.error is not None for cell in repeats) / len(repeats)


def _mean(repeats: Sequence[Cell], score: str) -> float | None:
    values = [found.value for cell in repeats if (found := cell.scores.get(score)) and found.value is not None]
    return sum(values) / len(values) if values else None
