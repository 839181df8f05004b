"""Thresholds. A rule such as `tool_success_rate[shop.refund] < 99%` says when something is wrong."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from stepwire import home
from stepwire.errors import UsageError, suggestion
from stepwire.graph.file import read_versioned
from stepwire.statistics import wording
from stepwire.statistics.figures import Figures
from stepwire.values import brief

FORMAT = 1

_RULE = re.compile(
    r"(?P<measure>\w+)\s*(?:\[(?P<subject>.+)\])?\s*(?P<sign>[<>]=?)\s*(?P<dollar>\$?)"
    r"(?P<limit>[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,15}(?:\.[0-9]+)?|\.[0-9]+)\s*(?P<unit>%|ms|s|min|)"
)
_ENDINGS = re.compile(
    "finished|failed|waiting|stopped|template|type|arguments|tool|model|invalid_output|timeout|conflict|loop_limit"
    "|repeating|dead_end|budget|unknown_outcome|storage|cluster"
)
"""The known endings, whose rate is 0% if no run had them. Any other name may be misspelt, so it gets no value."""
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNITS: dict[Callable[[float], str], dict[str, float]] = {
    wording.share: {"%": 100},
    wording.duration: {"ms": 1000, "s": 1, "min": 1 / 60},
    wording.dollars: {"$": 1},
}
"""For each way of showing a measure: its units, with what to divide a limit in that unit by."""


class Measure(NamedTuple):
    title: str
    shown: Callable[[float], str]
    values: Callable[[Figures], Mapping[str, float | None]]
    """By subject; the empty name where it has none."""
    subject: str | None = None


def _per_run(amount: float, figures: Figures) -> dict[str, float | None]:
    return {"": amount / figures.runs if figures.runs else None}


MEASURES = {
    "success_rate": Measure("Success rate of runs", wording.share, lambda f: {"": f.success_rate}),
    "tool_success_rate": Measure(
        "Success rate of a tool", wording.share, lambda f: {n: t.success_rate for n, t in f.tools.items()}, "tool"
    ),
    "ending_rate": Measure(
        "Share of runs with an ending",
        wording.share,
        lambda f: {n: c / f.runs for n, c in (f.statuses | f.endings).items()},
        "ending",
    ),
    "seconds": Measure("Run time (p95)", wording.duration, lambda f: {"": f.seconds.p95 if f.seconds else None}),
    "node_seconds": Measure(
        "Latency of a node (p95)", wording.duration, lambda f: {n: t.p95 for n, t in f.nodes.items()}, "node"
    ),
    "rounds": Measure("Rounds per run", wording.number, lambda f: {"": f.rounds}),
    "max_rounds": Measure("Most rounds in a run", wording.number, lambda f: {"": f.max_rounds}),
    "tokens": Measure("Tokens", wording.number, lambda f: {"": f.tokens}),
    "tokens_per_run": Measure("Tokens per run", wording.number, lambda f: _per_run(f.tokens, f)),
    "cost": Measure("Cost", wording.dollars, lambda f: {"": f.cost}),
    "cost_per_run": Measure("Cost per run", wording.dollars, lambda f: _per_run(f.cost, f)),
    "runs": Measure("Runs", wording.number, lambda f: {"": f.runs}),
}


@dataclass(frozen=True)
class Rule:
    text: str
    measure: str
    subject: str | None
    """None stands for each tool or node."""
    sign: str
    limit: float

    def values(self, figures: Figures) -> dict[str, float]:
        """Those of the figures that the rule is about. Empty where there is nothing to judge."""
        found = {
            name: value
            for name, value in MEASURES[self.measure].values(figures).items()
            if value is not None and self.subject in (None, name, name.rpartition(": ")[2])
        }
        is_known_ending = self.measure == "ending_rate" and _ENDINGS.fullmatch(self.subject or "")
        if not found and self.subject and is_known_ending and figures.runs:
            return {self.subject: 0.0}
        return found


@dataclass(frozen=True)
class Alert:
    rule: str
    measure: str
    subject: str
    value: float | None
    message: str


def parse_rule(text: str) -> Rule:
    text = " ".join(text.split())
    if not (found := _RULE.fullmatch(text)):
        raise UsageError(f"{brief(text)} is not a threshold. Write one like 'success_rate < 95%' or 'cost > 2.50'.")
    name, subject, unit = found["measure"], found["subject"], found["dollar"] + found["unit"]
    if (measure := MEASURES.get(name)) is None:
        raise UsageError(f"There is no measure '{name}'.{suggestion(name, MEASURES) or ' Use: ' + ', '.join(MEASURES)}")
    if subject and not measure.subject:
        raise UsageError(f"{name} takes no name in brackets.")
    if name == "ending_rate" and not subject:
        raise UsageError("Say which ending, as in 'ending_rate[loop_limit] > 5%'.")
    if unit and unit not in _UNITS.get(measure.shown, {}):
        raise UsageError(f"{name} is not measured in {unit}.")
    limit = round(float(found["limit"].replace(",", "")) / (_UNITS[measure.shown][unit] if unit else 1), 12)
    if measure.shown is wording.share and limit > 1:
        raise UsageError(f"In '{text}', the share should be from 0 to 1, or from 0% to 100%.")
    return Rule(text, name, subject and subject.strip(), found["sign"], limit)


def alerts(rules: Iterable[Rule], figures: Figures) -> Iterator[Alert]:
    for rule in rules:
        measure = MEASURES[rule.measure]
        for subject, value in rule.values(figures).items():
            title = measure.title.replace(f"a {measure.subject}", subject).replace("an ending", f"the ending {subject}")
            if _SIGNS[rule.sign](value, rule.limit):
                side = "below" if rule.sign == "<" else "above" if rule.sign == ">" else "having reached"
                message = f"{title} is {measure.shown(value)}, {side} {measure.shown(rule.limit)}."
                yield Alert(rule.text, rule.measure, subject, value, message)
            elif measure.shown is wording.dollars and figures.unpriced_runs:
                cause = f"a model's price is unknown in {figures.unpriced_runs:,} of {figures.runs:,} runs"
                yield Alert(rule.text, rule.measure, subject, None, f"{title} cannot be checked: {cause}.")


def rules_path() -> Path:
    return home.config_folder() / "thresholds.json"


def saved_rules() -> list[Rule]:
    """The alert rules that the studio and `stepwire stats` share."""
    if not (path := rules_path()).exists():
        return []
    stored = read_versioned(path, FORMAT)
    found, texts = (stored.get("format"), stored.get("alerts")) if isinstance(stored, dict) else (None, None)
    if found != FORMAT or not isinstance(texts, list):
        raise UsageError(f'{path} should be like {{"format": {FORMAT}, "alerts": ["success_rate < 95%"]}}.')
    try:
        return [parse_rule(str(text)) for text in texts]
    except UsageError as error:
        raise UsageError(f"In {path}: {error}") from None


def save_rules(rules: Sequence[Rule]) -> None:
    path, stored = rules_path(), {"format": FORMAT, "alerts": [rule.text for rule in rules]}
    with home.writing(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.write_atomically(path, to_json(stored, indent=2) + b"\n")
