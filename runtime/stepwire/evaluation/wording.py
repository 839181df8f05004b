"""An evaluation's figures in words, the same in the terminal, the report and the studio."""

from __future__ import annotations

import math
from collections import Counter

from stepwire.errors import counted, dollars, duration
from stepwire.evaluation.results import Cell, Estimate
from stepwire.evaluation.summary import Agreement, Comparison, ScoreSummary, Summary, VariantSummary

_VERDICTS = {"better": "Better than", "worse": "Worse than"}


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    rounded = round(share * 100, 1)
    return ">99.9%" if rounded == 100 and share < 1 else "<0.1%" if share and not rounded else f"{rounded:g}%"


def interval_text(low: float, high: float) -> str:
    """Rounded outwards, so that it never claims more than is known."""
    return f"{math.floor(round(low * 100, 6))} to {math.ceil(round(high * 100, 6))}%"


def score_text(score: ScoreSummary) -> str:
    return "no value" if score.mean is None else f"{percent(score.mean)} ({interval_text(score.low, score.high)})"


def comparison_text(one: Comparison) -> str:
    if one.verdict == "same":
        return f"The same as '{one.baseline}' on {'all ' * (one.cases > 1)}{counted(one.cases, 'case')}."
    points = f"{one.difference * 100:+.1f} points ({one.low * 100:+.0f} to {one.high * 100:+.0f})"
    cases = f"{one.better:,} better and {one.worse:,} worse of {counted(one.cases, 'case')}"
    p = "p < 0.001" if one.p < 0.001 else f"p = {one.p:.2g}"
    if one.verdict == "chance":
        return f"{points} against '{one.baseline}', which could be chance: {cases}, {p}."
    return f"{_VERDICTS[one.verdict]} '{one.baseline}' by {points}: {cases}, {p}."


def agreement_text(one: Agreement) -> str:
    share = f"{percent(one.agreed / one.marked)} ({interval_text(one.low, one.high)})"
    return f"The judge agrees with {one.agreed:,} of {counted(one.marked, 'mark')}: {share}."


def cost_text(cost: float | None) -> str:
    return "unknown" if cost is None else dollars(cost)


def estimate_text(estimate: Estimate) -> str:
    kept = f", of which {estimate.cells_kept:,} were run before" if estimate.cells_kept else ""
    return f"{counted(estimate.cells, 'cell')}{kept}. {calls_text(estimate)}"


def calls_text(estimate: Estimate) -> str:
    judged = f" ({estimate.judge_calls:,} by judges)" if estimate.judge_calls else ""
    calls = [counted(estimate.model_calls, "model call") + judged] if estimate.model_calls else []
    calls += [counted(estimate.other_calls, "other call" if calls else "call")] if estimate.other_calls else []
    parts = []
    if calls:
        price = ", at an unknown price" if estimate.cost is None else f", for about {dollars(estimate.cost)}"
        parts.append(f"About {' and '.join(calls)}{price if estimate.cost != 0 else ''}.")
    else:
        parts.append("No new calls are expected.")
    if estimate.may_be_more:
        parts.append("There may be more, depending on the answers.")
    return " ".join(parts)


def figures(variant: VariantSummary) -> dict[str, str]:
    """By title. Tokens, cost and time are as if no call had been reused."""
    return {
        "failed": f"{variant.failed:,}",
        "tokens": f"{variant.usage.tokens:,}",
        "cost": cost_text(variant.usage.cost),
        "time a case": duration(variant.seconds),
        "calls made": f"{variant.calls_made:,}",
        "reused": f"{variant.calls_reused:,}",
    }


def table(summary: Summary) -> list[list[str]]:
    """A header, and a row for each variant."""
    rows = [
        [
            ("variant", name),
            *((score, score_text(one)) for score, one in variant.scores.items()),
            *figures(variant).items(),
        ]
        for name, variant in summary.variants.items()
    ]
    return [[title for title, _ in rows[0]], *([text for _, text in row] for row in rows)]


def caveats(summary: Summary) -> list[str]:
    """Whatever failed or was left out, and so must be known in order to read the scores."""
    evaluation = summary.evaluation
    found = list(evaluation.heading.notes)
    for name, variant in summary.variants.items():
        cells = [cell for cell in evaluation.cells if cell.variant == name]
        if variant.failed:
            example = _commonest([error_text(cell) for cell in cells if cell.error])
            found.append(f"{name}: {counted(variant.failed, 'run')} failed, and scored 0. {example}")
        if fallbacks := sum(cell.fallbacks for cell in cells):
            found.append(f"{name}: a fallback model answered {counted(fallbacks, 'call')}, in place of its own.")
        for score, one in variant.scores.items():
            if one.failed:
                example = _commonest([cell.scores[score].reason for cell in cells if cell.scores[score].failed])
                found.append(f"{name}: '{score}' failed for {counted(one.failed, 'cell')}, which scored 0. {example}")
    for score, rule in evaluation.heading.scores.items():
        if unscored := sum(variant.scores[score].unscored for variant in summary.variants.values()):
            lack = "mark" if rule.kind == "mark" else "expected value"
            found.append(f"'{score}' leaves out {counted(unscored, 'cell')} with no {lack}.")
    return found


def error_text(cell: Cell) -> str:
    error = cell.error
    return f"{error['node']}: {error['message']}" if error and error.get("node") else error["message"] if error else ""


def failure_text(cell: Cell) -> str:
    """Why a cell has not passed."""
    failed = ((name, score) for name, score in cell.scores.items() if not score.passed)
    return error_text(cell) or " ".join(f"{name}: {score.reason or f'{score.value:.2f}'}" for name, score in failed)


def _commonest(messages: list[str]) -> str:
    return f"{'For one: ' * (len(set(messages)) > 1)}{Counter(messages).most_common(1)[0][0][:500]}"
