"""Works out a cell's scores. None of them runs the graph."""

from __future__ import annotations

from collections.abc import Callable

from stepwire.engine.calls import Call
from stepwire.engine.labels import Labels
from stepwire.errors import Failure, UsageError, suggestion
from stepwire.evaluation.calls import Sample
from stepwire.evaluation.cases import column
from stepwire.evaluation.facts import NAMES, Facts
from stepwire.evaluation.file import COLUMN_KINDS, ScoreRule
from stepwire.evaluation.judge import judge_case, judge_program
from stepwire.evaluation.matching import contains, matches
from stepwire.evaluation.outcome import Outcome
from stepwire.evaluation.results import Cell, Score
from stepwire.evaluation.suite import Suite
from stepwire.evaluation.trials import Subject, Trials
from stepwire.graph.program import Program, build_program
from stepwire.graph.templates import MISSING, expression, render
from stepwire.graph.templates.working import working
from stepwire.services.dispatch import Services
from stepwire.values import Json, as_text, brief
from stepwire.values.requests import CallKind

_CLOSENESS_KEPT_SECONDS = 30 * 86_400


class Scorer:
    def __init__(self, suite: Suite, trials: Trials, services: Services, subject: Callable[[Program], Subject]) -> None:
        """`services` measure closeness and call functions. `subject` makes a judge's graph ready to be tried."""
        self._suite, self._trials, self._services = suite, trials, services
        rules = suite.scores.items()
        self.judges = {name: subject(judge_program(name, rule)) for name, rule in rules if rule.kind == "judge"}
        self._functions: dict[str, tuple[Program, str, list[str]]] = {}
        """By score: a graph that has the function as a tool, the tool's name, and the facts that it takes."""

    async def load_functions(self) -> None:
        """Raises UsageError for one that cannot be called."""
        for name, rule in self._suite.scores.items():
            if rule.kind == "python":
                try:
                    self._functions[name] = await self._function(rule)
                except Failure as failure:
                    raise UsageError(f"The score '{name}': {failure.message}") from None

    async def score(self, cell: Cell, sample: Sample, outcome: Outcome, labels: Labels) -> None:
        """Fill in the cell's scores."""
        facts = Facts(sample.case, outcome)
        for name, rule in self._suite.scores.items():
            try:
                if rule.kind in COLUMN_KINDS:
                    score = await self._compared(rule, facts, cell)
                elif cell.error:
                    score = Score(0.0, "The run failed.")
                elif rule.kind == "that":
                    score = _by_expression(rule.text, facts)
                elif rule.kind == "judge":
                    score = await self.judged(name, facts, sample, cell, labels)
                elif rule.kind == "python":
                    score = await self._by_function(name, facts)
                else:
                    score = Score(None)
            except Failure as failure:
                score = Score(0.0, failure.message, failed=True)
            if rule.at_least is not None and score.value is not None and not (score.failed or cell.error):
                score.reason = f"{score.value:.2f}, where {rule.at_least:g} is needed. {score.reason}".rstrip()
                score.value = float(score.value >= rule.at_least)
            cell.scores[name] = score

    async def judged(self, name: str, facts: Facts, sample: Sample, cell: Cell, labels: Labels) -> Score:
        case = judge_case(sample.case, as_text(render(self._suite.scores[name].text, facts.lookup)), facts.turns)
        verdict = await self._trials.outcome(self.judges[name], case, sample, labels | {"judge": name})
        cell.judge_calls_made += verdict.calls_made
        cell.judge_spent = cell.judge_spent.plus(verdict.spent)
        if verdict.error:
            return Score(0.0, f"The judge failed: {verdict.error['message']}", failed=True, run=verdict.runs[-1])
        return Score(float(verdict.outputs["holds"]), verdict.outputs["reason"], run=verdict.runs[-1])

    async def _compared(self, rule: ScoreRule, facts: Facts, cell: Cell) -> Score:
        expected, got = column(facts.case, rule.text), _output(facts.outputs, rule.output or "")
        if expected is None or expected == "":  # Also if the run failed, so that variants count the same cases.
            return Score(None, f"The case has no '{rule.text}'.")
        if cell.error or got is MISSING:
            reason = "The run failed." if cell.error else f"The run gave no '{rule.output}'."
            return Score(0.0, reason, expected=expected)
        if rule.kind == "close_to":
            return Score(await self._closeness(as_text(got), as_text(expected)), expected=expected, got=got)
        passed = (matches if rule.kind == "match" else contains)(got, expected)
        reason = "" if passed else f"Expected {brief(expected, 200)}, and got {brief(got, 200)}."
        return Score(float(passed), reason, expected=expected, got=got)

    async def _closeness(self, got: str, expected: str) -> float:
        if not got.strip():
            return 0.0
        request = {"query": got, "texts": [expected]}
        call = Call(CallKind.EMBEDDING, request, "", self._suite.program, cache=_CLOSENESS_KEPT_SECONDS)
        return min(max(float((await self._perform(call))[0]), 0.0), 1.0)

    async def _function(self, rule: ScoreRule) -> tuple[Program, str, list[str]]:
        """It is called as a tool is: on a thread, with a timeout, and with its neighbours importable."""
        functions, source, (file, function) = self._suite.program.functions, rule.text, rule.function
        tool, tools = (source, {}) if source in functions else (f"scores.{function}", {"scores": {"python": file}})
        document = {"format": 1, "tools": tools, "nodes": [{"id": "start", "type": "start"}]}
        program = build_program(document, self._suite.path, functions)
        (described,) = await self._perform(Call(CallKind.DESCRIBE, {"tools": [tool]}, "", program))
        for name in sorted(set(described["parameters"].get("required", ())) - NAMES.keys()):
            hint = suggestion(name, NAMES) or f" Choose from: {', '.join(sorted(NAMES))}."
            raise Failure("arguments", f"{source} takes '{name}', which a score is not given.{hint}")
        return program, tool, [name for name in described["parameters"].get("properties", ()) if name in NAMES]

    async def _by_function(self, name: str, facts: Facts) -> Score:
        program, tool, wanted = self._functions[name]
        request = {"tool": tool, "args": {fact: facts.lookup(fact) for fact in wanted}}
        result = await self._perform(Call(CallKind.TOOL, request, "", program, run=facts.run))
        value, reason = (result.get("score"), result.get("reason", "")) if isinstance(result, dict) else (result, "")
        if not isinstance(value, int | float):
            cure = 'It should return true, false, a number from 0 to 1, or {"score": ..., "reason": ...}.'
            raise Failure("type", f"The function returned {brief(result)}. {cure}")
        return Score(_share(value), as_text(reason))

    async def _perform(self, call: Call) -> Json:
        self._services.prepare(call)
        answer = await self._services.perform(call, lambda _: None)
        if answer.error:
            raise Failure.of(answer.error)
        return answer.value


def _output(outputs: dict[str, Json], path: str) -> Json:
    """`invoice.total` is a field of an output."""
    value: Json = outputs
    for name in [path] if path in outputs else path.split("."):
        value = value.get(name, MISSING) if isinstance(value, dict) else MISSING
    return value


def _by_expression(source: str, facts: Facts) -> Score:
    value = expression(source).render(facts.lookup)
    share = _share(value) if isinstance(value, int | float) else float(bool(value))
    return Score(share, "" if share else f"Not true: {working(source, facts.lookup).text}")


def _share(value: float) -> float:
    if not 0 <= value <= 1:
        raise Failure(
            "type", f"A score is from 0 to 1, and this is {value}. Compare it with a limit, or divide by one."
        )
    return float(value)
