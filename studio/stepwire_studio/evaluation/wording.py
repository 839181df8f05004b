"""How cases, variants and scores are put into a few words."""

from collections.abc import Mapping

from stepwire.engine.calls import Usage
from stepwire.errors import counted, dollars, duration
from stepwire.evaluation.file import ScoreRule, Variant
from stepwire.evaluation.results import Case, Cell, Heading
from stepwire.evaluation.summary import Comparison
from stepwire.evaluation.wording import percent
from stepwire.values import Json
from stepwire_studio.debugger.wording import clock, named_values, one_line

SCORE_KINDS = {
    "match": ("Equals a column", "Equals {}", "equal"),
    "contains": ("Contains a column", "Contains {}", "contain"),
    "close_to": ("Means the same as a column", "Close in meaning to {}", "approximately-equal"),
    "judge": ("A model judges", "Judge: {}", "gavel"),
    "mark": ("A person marks", "You mark: {}", "account-check-outline"),
    "that": ("An expression", "{}", "function-variant"),
    "python": ("A Python function", "{}", "language-python"),
}
"""By kind: its name, how a score of that kind is described, and its icon."""

_UNFINISHED = {"running": "running", "stopped": "stopped", "over_budget": "out of budget"}


def score_value(value: float | None) -> str:
    return "–" if value is None else "Pass" if value == 1 else "Fail" if value == 0 else f"{value:.2f}"


def rule_text(rule: ScoreRule) -> str:
    return SCORE_KINDS[rule.kind][1].format(one_line(rule.text))


def variant_text(variant: Variant) -> str:
    changes = [variant.model] if variant.model else []
    for node, settings in variant.nodes.items():
        changes += [
            f"{node} {name}: {'default' if value is None else one_line(value)}" for name, value in settings.items()
        ]
    return " · ".join(changes) or "The graph as it is"


def difference(comparison: Comparison) -> tuple[str, str]:
    """A few words, and their colour."""
    points = f"{comparison.difference * 100:+.{int(abs(comparison.difference) < 0.01)}f}".replace("-", "−")
    return {
        "same": ("No case differs", "muted"),
        "chance": (f"{points} points: could be chance", "muted"),
        "better": (f"▲ {points} points: better", "success"),
        "worse": (f"▼ {points} points: worse", "danger"),
    }[comparison.verdict]


def amounts(usage: Usage, seconds: float, each: str = "") -> list[str]:
    """The most telling come first, since the last may not fit."""
    cost, unknown = dollars(usage.cost) if usage.cost else "", "cost unknown" * (usage.cost is None)
    tokens = counted(usage.tokens, "token") if usage.tokens else ""
    return list(filter(None, (cost, tokens, duration(seconds) + each if seconds else "", unknown)))


def values_text(values: Mapping[str, Json]) -> str:
    return one_line(next(iter(values.values()))) if len(values) == 1 else named_values(dict(values))


def case_text(case: Case) -> str:
    """Inputs that it leaves at their defaults say nothing of it."""
    turns = [{name: value for name, value in turn.items() if name in case.row} or turn for turn in case.turns[:4]]
    return "  ›  ".join(map(values_text, turns))


def answer_text(cell: Cell, output: str | None) -> str:
    """`output` is the one that is scored, if any."""
    if cell.error:
        return one_line(cell.error["message"])
    return one_line(cell.outputs[output]) if output in cell.outputs else values_text(cell.outputs) or "No outputs"


def heading_text(heading: Heading) -> str:
    """For a list of evaluations: when, and its best mean."""
    score = next(iter(heading.scores), "")
    means = [mean for scores in heading.means.values() if (mean := scores.get(score)) is not None]
    best = f"{'best ' * (len(means) > 1)}{percent(max(means))}" if means else ""
    return " · ".join(filter(None, (clock(heading.started), _UNFINISHED.get(heading.status) or best)))
