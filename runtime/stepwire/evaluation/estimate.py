"""The calls and the cost to expect, found by a rehearsal of some of the cells.

A rehearsal reuses what the evaluation would. Any other call is counted, and answered with a stand-in that is made from
its request, so that variants which would share the next call share it here too. Nothing is recorded or paid.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

from stepwire import conversations
from stepwire.engine.calls import Answer, Call, Usage
from stepwire.engine.events import Event
from stepwire.errors import Failure
from stepwire.evaluation.bench import Bench, MakeServices
from stepwire.evaluation.calls import Sample
from stepwire.evaluation.facts import Facts
from stepwire.evaluation.mocks import nodes_within, split_mocks, tools_of
from stepwire.evaluation.prices import price, require_prices
from stepwire.evaluation.results import Case, Cell, Estimate, Options
from stepwire.evaluation.suite import Suite
from stepwire.evaluation.trials import Subject
from stepwire.graph.program import Program
from stepwire.journal.store import default_journal
from stepwire.services.dispatch import Services
from stepwire.services.tools.tool import is_pattern
from stepwire.values import Json, JsonSchema, as_text, digest
from stepwire.values.requests import CallKind

_REHEARSED = 40
"""So many samples stand for those that were run before, and as many for the new ones."""
_CHARACTERS_A_TOKEN = 4
_REPLY_TOKENS = 150


@dataclass
class _Tally:
    weight: float = 1.0
    """How many samples the one at hand stands for."""
    kept: float = 0.0
    model_calls: float = 0.0
    judge_calls: float = 0.0
    other_calls: float = 0.0
    cost: float | None = 0.0
    may_be_more: bool = False

    def add_model_call(self, model: str | None, sent: int, received: int) -> None:
        self.model_calls += self.weight
        cost = price(model, sent, received)
        self.cost = None if cost is None or self.cost is None else self.cost + self.weight * cost


async def estimate(suite: Suite, options: Options, make_services: MakeServices = Services) -> Estimate:
    tally, graph_id = _Tally(), await conversations.graph_id(suite.program)
    unlimited = Options(fresh=options.fresh, allow_effects=True)
    bench = Bench(
        suite, unlimited, graph_id, default_journal(), make_services, lambda services: _StandIn(services, tally)
    )
    async with aclosing(bench):
        if options.budget is not None:
            require_prices(bench.subjects)
        for group in _old_and_new(bench):
            count = min(len(group), _REHEARSED)
            for number in range(count):
                tally.weight = len(group) / count
                await _rehearse(bench, group[number * len(group) // count], tally)
        effects = await _effects(bench) if round(tally.kept) < suite.cell_count else []
    model_calls, judge_calls, other_calls = map(round, (tally.model_calls, tally.judge_calls, tally.other_calls))
    return Estimate(
        suite.cell_count,
        round(tally.kept),
        model_calls,
        judge_calls,
        other_calls,
        tally.cost,
        effects,
        tally.may_be_more,
    )


def _old_and_new(bench: Bench) -> tuple[list[Sample], list[Sample]]:
    """They are counted apart, so that one edited case among thousands is not missed."""
    old, new, earlier = list[Sample](), list[Sample](), bench.earlier
    for sample in bench.samples():
        keys = (bench.trials.key(subject, sample.case, sample.repeat) for subject in bench.variants.values())
        (old if earlier and all(map(earlier.has_trial, keys)) else new).append(sample)
    return old, new


async def _rehearse(bench: Bench, sample: Sample, tally: _Tally) -> None:
    for variant, subject in bench.variants.items():
        cell, outcome = await bench.run(sample, variant, {})
        tally.kept += tally.weight * outcome.kept
        if cell.error and outcome.calls_made:  # Most likely a stand-in was of no use to the next node.
            tally.may_be_more = True
            for model in _models_not_reached(subject, cell, sample.case):
                tally.add_model_call(model, _REPLY_TOKENS, _REPLY_TOKENS)
        elif cell.error:
            continue
        before = tally.model_calls
        for name in bench.scorer.judges:
            try:
                await bench.scorer.judged(name, Facts(sample.case, outcome), sample, cell, {})
            except Failure:  # Its statement reads what a stand-in lacks.
                model = bench.suite.scores[name].model or bench.suite.model
                tally.add_model_call(model, 2 * _REPLY_TOKENS, _REPLY_TOKENS)
        tally.judge_calls += tally.model_calls - before


def _models_not_reached(subject: Subject, cell: Cell, case: Case) -> Iterator[str | None]:
    """For each such node that asks a model, that model."""
    passed = {node for node, port in cell.path if port not in (None, "error")}
    for path, _, node in nodes_within(subject.program, but=split_mocks(case.mocks, subject.program)[0]):
        if path not in passed:
            yield from (choice.get("model") or subject.services.model for choice in node.model_choices())


async def _effects(bench: Bench) -> list[str]:
    mocked = dict.fromkeys(set.intersection(*(set(case.mocks) for case in bench.suite.cases)))
    found: set[str] = set()
    for subject in bench.variants.values():
        for _, program, node in nodes_within(subject.program, but=split_mocks(mocked, subject.program)[0]):
            wanted = [name for name in tools_of(node) if name not in program.graph_tools]
            for name in await _tool_names(wanted, program, subject.services):
                call = Call(CallKind.TOOL, {"tool": name, "args": {}}, "", program, getattr(node, "idempotent", None))
                with suppress(Failure):
                    subject.services.prepare(call)
                    found |= set() if call.idempotent else {name}
    return sorted(found - mocked.keys())


async def _tool_names(wanted: Sequence[str], program: Program, services: Services) -> Sequence[str]:
    if not any(map(is_pattern, wanted)):
        return wanted
    services.prepare(call := Call(CallKind.DESCRIBE, {"tools": wanted}, "", program))
    return [tool["name"] for tool in (await services.perform(call, lambda _: None)).value or ()]


class _StandIn:
    def __init__(self, services: Services, tally: _Tally) -> None:
        self._services, self._tally = services, tally

    def prepare(self, call: Call) -> None:
        self._services.prepare(call)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        tally, request = self._tally, call.request
        if call.kind == CallKind.DESCRIBE or (call.kind == CallKind.MEMORY and "query" not in request):
            return await self._services.perform(call, emit)
        if call.kind == CallKind.MEMORY:
            return Answer([] if request["op"] == "recall" else 0)
        text = digest([request, call.version])
        if call.kind != CallKind.MODEL:
            tally.other_calls += tally.weight
            tally.may_be_more |= any(len(node.ports()) > 1 for node in call.program.nodes)
            return Answer([1.0] * len(request["texts"]) if call.kind == CallKind.EMBEDDING else text)
        sent = len(as_text([request["messages"], request.get("tools")])) // _CHARACTERS_A_TOKEN
        received = min(request.get("parameters", {}).get("max_tokens", _REPLY_TOKENS), _REPLY_TOKENS)
        tally.add_model_call(request.get("model") or self._services.model, sent, received)
        tally.may_be_more |= "tools" in request
        return Answer(
            {"text": as_text(_example(request["schema"], text)) if "schema" in request else text}, usage=Usage()
        )


def _example(schema: JsonSchema | bool, text: str) -> Json:
    """A value that fits most schemas."""
    if not isinstance(schema, dict):
        return text
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return choices[int(text, 16) % len(choices)]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {name: _example(field, text) for name, field in schema.get("properties", {}).items()}
        case "array":
            return [_example(schema.get("items", True), text)] * min(schema.get("minItems") or 1, 100)
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
    return text[: schema.get("maxLength")]
