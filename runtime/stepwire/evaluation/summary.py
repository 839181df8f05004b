"""An evaluation in figures. It may be partly done."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from statistics import fmean, median
from typing import Literal, TypeAlias

from stepwire.engine.calls import Usage
from stepwire.evaluation.results import NEEDS_A_MOCK, PASS_MARK, Cell, Evaluation, Heading
from stepwire.evaluation.statistics import CHANCE, adjusted_for_many, difference_interval, interval, paired_p
from stepwire.values import Json

Verdict: TypeAlias = Literal["better", "worse", "chance", "same"]
_ROUNDING = 1e-9


@dataclass
class Comparison:
    """A variant against a baseline, on the cases that both have."""

    baseline: str
    cases: int
    difference: float
    low: float
    high: float
    better: int
    worse: int
    """How many cases went each way."""
    p: float
    """How often chance alone would give such a difference, allowing for the number of variants."""

    @property
    def verdict(self) -> Verdict:
        if not self.better and not self.worse:
            return "same"
        return "chance" if self.p >= CHANCE else "better" if self.difference > 0 else "worse"


@dataclass
class Agreement:
    """Of a judge with people's marks."""

    marked: int
    agreed: int
    low: float
    high: float


@dataclass
class ScoreSummary:
    mean: float | None
    low: float
    high: float
    cases: int
    """Those that the mean is of."""
    unscored: int
    """Cells with nothing to count: no mark yet, or no expected value."""
    failed: int
    """Cells for which the score could not be worked out. They count as 0."""
    comparison: Comparison | None = None
    agreement: Agreement | None = None


@dataclass
class VariantSummary:
    scores: dict[str, ScoreSummary]
    cases: int
    cells: int
    failed: int
    """Cells whose run failed. They count as 0."""
    usage: Usage
    """Of all its cells, as if nothing had been reused. Judges are left out."""
    seconds: float
    """The median of its cells, likewise."""
    calls_made: int
    calls_reused: int
    judge_calls_made: int
    spent: Usage
    """What this evaluation paid for it, judges included."""

    def as_json(self) -> dict[str, Json]:
        details = {name: asdict(score) for name, score in self.scores.items()}
        for name, score in self.scores.items():
            if score.comparison:
                details[name]["comparison"]["verdict"] = score.comparison.verdict
        figures = {"tokens": self.usage.tokens, "cost": self.usage.cost, "spent": self.spent.cost, "details": details}
        own = {name: value for name, value in vars(self).items() if name != "usage"}
        return own | {"scores": {name: score.mean for name, score in self.scores.items()}} | figures


@dataclass
class Summary:
    evaluation: Evaluation
    variants: dict[str, VariantSummary]
    agreement: dict[str, Agreement]
    """By judge, over all variants."""
    unmet: list[str]
    """A sentence for each reason why it has not passed."""

    @property
    def passed(self) -> bool:
        return not self.unmet

    def as_json(self) -> dict[str, Json]:
        heading = self.evaluation.heading
        return {
            "evaluation": heading.id,
            "status": heading.status,
            "passed": self.passed,
            "unmet": self.unmet,
            "notes": heading.notes,
            "variants": {name: variant.as_json() for name, variant in self.variants.items()},
            "agreement": {name: asdict(one) for name, one in self.agreement.items()},
        }


def summarize(evaluation: Evaluation, baseline: tuple[Evaluation, str] | None = None) -> Summary:
    """`baseline` is the variant to compare with, of this or another evaluation. By default it is this one's first."""
    heading, cells = evaluation.heading, _by_variant(evaluation)
    by_case = {
        name: {score: _case_means(evaluation, own, score) for score in heading.scores} for name, own in cells.items()
    }
    variants = {name: _of_variant(heading, own, by_case[name]) for name, own in cells.items()}
    other, base = baseline or (evaluation, next(iter(cells)))
    is_own = other.heading.id == heading.id
    for score in heading.scores:
        theirs = by_case[base][score] if is_own else case_means(other, base, score)
        found = {name: _compared(by_case[name][score], theirs, base) for name in cells if name != base or not is_own}
        compared = {name: comparison for name, comparison in found.items() if comparison}
        for name, p in zip(compared, adjusted_for_many([one.p for one in compared.values()]), strict=True):
            variants[name].scores[score].comparison = _with_p(compared[name], p)
    agreement = {name: one for name in heading.scores if (one := _agreement(heading, evaluation.cells, name))}
    return Summary(evaluation, variants, agreement, _unmet(evaluation, variants))


def case_means(evaluation: Evaluation, variant: str, score: str) -> dict[str, float]:
    """By a case's key, its mean over the repeats."""
    return _case_means(evaluation, (cell for cell in evaluation.cells if cell.variant == variant), score)


def means(evaluation: Evaluation) -> dict[str, dict[str, float | None]]:
    """By variant and score."""
    return {
        name: {score: _mean(_case_means(evaluation, own, score)) for score in evaluation.heading.scores}
        for name, own in _by_variant(evaluation).items()
    }


def meets(mean: float | None, required: float) -> bool:
    return mean is not None and mean >= required - _ROUNDING


def _by_variant(evaluation: Evaluation) -> dict[str, list[Cell]]:
    cells: dict[str, list[Cell]] = {name: [] for name in evaluation.heading.variants}
    for cell in evaluation.cells:
        cells[cell.variant].append(cell)
    return cells


def _case_means(evaluation: Evaluation, cells: Iterable[Cell], score: str) -> dict[str, float]:
    values: defaultdict[str, list[float]] = defaultdict(list)
    for cell in cells:
        if (found := cell.scores.get(score)) and found.value is not None:
            values[evaluation.cases[cell.case].key].append(found.value)
    return {key: fmean(repeats) for key, repeats in values.items()}


def _mean(by_case: Mapping[str, float]) -> float | None:
    return fmean(by_case.values()) if by_case else None


def _of_variant(heading: Heading, cells: Sequence[Cell], by_case: Mapping[str, dict[str, float]]) -> VariantSummary:
    scores = {}
    for name, values in by_case.items():
        low, high = interval(list(values.values())) if values else (0.0, 1.0)
        own = [cell.scores[name] for cell in cells if name in cell.scores]
        unscored, failed = sum(one.value is None for one in own), sum(one.failed for one in own)
        agreement = _agreement(heading, cells, name)
        scores[name] = ScoreSummary(_mean(values), low, high, len(values), unscored, failed, agreement=agreement)
    return VariantSummary(
        scores,
        cases=len({cell.case for cell in cells}),
        cells=len(cells),
        failed=sum(cell.error is not None for cell in cells),
        usage=_total(cell.usage for cell in cells),
        seconds=median(cell.seconds for cell in cells) if cells else 0.0,
        calls_made=sum(cell.calls_made for cell in cells),
        calls_reused=sum(cell.calls_reused for cell in cells),
        judge_calls_made=sum(cell.judge_calls_made for cell in cells),
        spent=_total(usage for cell in cells for usage in (cell.spent, cell.judge_spent)),
    )


def _total(usages: Iterable[Usage]) -> Usage:
    return reduce(Usage.plus, usages, Usage())


def _compared(own: Mapping[str, float], theirs: Mapping[str, float], baseline: str) -> Comparison | None:
    differences = [round(value - theirs[key], 9) for key, value in own.items() if key in theirs]
    if not differences:
        return None
    better, worse = sum(one > 0 for one in differences), sum(one < 0 for one in differences)
    low, high = difference_interval(differences)
    return Comparison(baseline, len(differences), fmean(differences), low, high, better, worse, paired_p(differences))


def _with_p(comparison: Comparison, p: float) -> Comparison:
    """The test is stricter than the interval, which must not rule out 0 where the test does not."""
    if p < CHANCE:
        return replace(comparison, p=p)
    return replace(comparison, p=p, low=min(comparison.low, 0.0), high=max(comparison.high, 0.0))


def _agreement(heading: Heading, cells: Iterable[Cell], judge: str) -> Agreement | None:
    """A judge is held to the marks on its own score, or else to those of the only score that is made of marks."""
    if heading.scores[judge].kind != "judge":
        return None
    marked = [name for name, rule in heading.scores.items() if rule.kind == "mark"]
    stand_in = marked[0] if len(marked) == 1 else judge
    # One mark may cover several cells, which must not count as several opinions.
    opinions = {
        (cell.case, repr(cell.outputs)): float(not score.failed and (score.value >= PASS_MARK) == mark)
        for cell in cells
        if (mark := cell.marks.get(judge, cell.marks.get(stand_in))) is not None
        and (score := cell.scores[judge]).value is not None
    }
    agreed = list(opinions.values())
    return Agreement(len(agreed), int(sum(agreed)), *interval(agreed)) if agreed else None


def _unmet(evaluation: Evaluation, variants: Mapping[str, VariantSummary]) -> list[str]:
    heading, unmet = evaluation.heading, list[str]()
    if len(evaluation.cells) < heading.cell_count:
        unmet.append(f"Only {len(evaluation.cells):,} of {heading.cell_count:,} cells are done.")
    # A missing mock says nothing about the graph, so its zeros must not pass for a result.
    errors = (cell.error for cell in evaluation.cells if cell.error)
    unmet += list(dict.fromkeys(one["message"] for one in errors if one["kind"] == NEEDS_A_MOCK))[:5]
    for name, variant in variants.items():
        for score, required in heading.require.items():
            if not meets(mean := variant.scores[score].mean, required):
                reached = "has no value" if mean is None else f"is {mean * 100:.4g}%"
                unmet.append(f"For '{name}', '{score}' {reached}, and {required * 100:.4g}% is required.")
    return unmet
