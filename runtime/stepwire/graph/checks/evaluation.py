"""What a template does in each imagined run: where a test is true, and where it reads a key that has no value.

The answer to a test is drawn by chance but kept, so `amount > 100` agrees with an earlier `amount > 500` for as
long as nothing writes `amount`.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from jinja2 import nodes

from stepwire.graph.checks.imagined_runs import ALL, Dice, State, Write
from stepwire.graph.checks.shapes import Shapes, choices
from stepwire.graph.checks.syntax import DEFAULT, UNKNOWN, Parsed, Sources, literal
from stepwire.graph.joins import Runs
from stepwire.graph.node import Node
from stepwire.graph.templates.comparing import Operand
from stepwire.values import Json

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, items: item in items,
    "notin": lambda item, items: item not in items,
}
_SAFE_TESTS = ("defined", "undefined", "none", "string", "number", "mapping", "boolean", "true", "false")
_MOST_SAMPLES = 256
_MOST_ITEMS_COUNTED = 16

_Read: TypeAlias = tuple[str, Runs]
"""A key, and the runs in which it is read while it has no value."""


class Evaluator:
    def __init__(self, templates: Iterable[Parsed], shapes: Shapes, dice: Dice) -> None:
        self.round = 0
        """Goes up whenever any loop begins another round."""
        self._shapes, self._dice = shapes, dice
        self._drawn: dict[tuple[object, ...], list[tuple[Json, Runs]]] = {}
        """The answers that chance has given, by expression and the writes that it read."""
        self._compared: dict[str, list[Json]] = defaultdict(list)
        """For each expression, the constants with which the graph compares it."""
        self._texts: dict[int, tuple[nodes.Node, str, list[str]]] = {}
        for found in templates:
            for test in found.parts:
                if isinstance(test, nodes.Compare) and (constant := literal(test.ops[0].expr)) is not UNKNOWN:
                    self._compared[self._text(test.expr)] += constant if isinstance(constant, list) else [constant]

    def _described(self, part: nodes.Node) -> tuple[nodes.Node, str, list[str]]:
        """The part, kept so that its id stays its own; a text that equal parts share; and the names in it."""
        if id(part) not in self._texts:
            if isinstance(part, nodes.Name):
                return part, part.name, [part.name]
            self._texts[id(part)] = part, repr(part), sorted({name.name for name in part.find_all(nodes.Name)})
        return self._texts[id(part)]

    def _text(self, part: nodes.Node) -> str:
        return self._described(part)[1]

    def _by_writes(
        self, part: nodes.Node, found: Parsed, state: State, runs: Runs
    ) -> list[tuple[dict[str, Write], Runs]]:
        """Part the runs by which write each key of the expression holds."""
        groups: list[tuple[dict[str, Write], Runs]] = [({}, runs)] if runs else []
        for key in filter(found.names.__contains__, self._described(part)[2]):
            groups = [
                (writes | {key: write}, both)
                for writes, where in groups
                for write, held in state.entry(key)
                if (both := where & held)
            ]
        return groups

    def value(self, part: nodes.Node, holds: Callable[[str], Write | None]) -> Json:
        """Follows flags and counters, so that a loop which always takes its first round is seen to."""
        match part:
            case nodes.Name():
                write = holds(part.name)
                return write.value if write and write.round in (None, self.round) else UNKNOWN
            case nodes.Add() | nodes.Sub():
                left, right = self.value(part.left, holds), self.value(part.right, holds)
                if isinstance(left, int | float) and isinstance(right, int | float):
                    return left + right if isinstance(part, nodes.Add) else left - right
            case nodes.Getattr():
                if isinstance(whole := self.value(part.node, holds), dict):
                    return whole.get(part.attr, UNKNOWN)
            case nodes.Filter(name="default" | "d", node=nodes.Name(name=key), args=[stand_in]):
                if write := holds(key):
                    return self.value(nodes.Name(key, "load") if write.is_set else stand_in, holds)
            case nodes.Filter(name="length") if part.node:
                if isinstance(sized := self.value(part.node, holds), list | str | dict):
                    return len(sized)
            case nodes.Filter(name="trim", args=[]) if part.node:
                if isinstance(text := self.value(part.node, holds), str):
                    return text.strip()
        return literal(part)

    def written(
        self, node: Node, sources: Sources, port: str, merge: str, holds: Callable[[str], Write | None]
    ) -> tuple[Json, bool]:
        """The value of a node's key after its step, and whether that would be the same in every round of a loop."""
        result = port if node.result_is_port() else self._result(node, sources, holds)
        if merge == "replace":
            return result, port != "next" or not any(found.names for _, found in sources)
        before = self.value(nodes.Name(node.result_key(), "load"), holds)
        if merge == "sum" and isinstance(before, int | float) and isinstance(result, int | float):
            return before + result, False
        counted = merge == "append" and not node.traits.extends and isinstance(before, list)
        return [*before, object()] if counted and len(before) < _MOST_ITEMS_COUNTED else UNKNOWN, False

    def _result(self, node: Node, sources: Sources, holds: Callable[[str], Write | None]) -> Json:
        """Known only where the node's result is one of its settings."""
        if not node.result_setting or node.traits.for_each is not None:
            return UNKNOWN
        templates = {path: found for path, found in sources if path[0] == node.result_setting}
        if not templates:
            return getattr(node, node.result_setting)
        found = templates.get((node.result_setting,))
        return self.value(found.whole, holds) if found and found.whole else UNKNOWN

    def truth(self, test: nodes.Node, found: Parsed, state: State, runs: Runs) -> Runs:
        """Those of the runs in which the test is true."""
        match test:
            case nodes.Not():
                return runs & ~self.truth(test.node, found, state, runs)
            case nodes.And():
                return self.truth(test.right, found, state, self.truth(test.left, found, state, runs))
            case nodes.Or():
                first = self.truth(test.left, found, state, runs)
                return first | self.truth(test.right, found, state, runs & ~first)
            case nodes.Test(name="defined" | "undefined", node=nodes.Name(name=key)) if key in found.names:
                return runs & (~state.lacks(key) if test.name == "defined" else state.lacks(key))
            case nodes.Compare(ops=[operand]):
                return sum(
                    self._compare(test.expr, operand, (left, right), found, state, both)
                    for right, where in self._values(operand.expr, found, state, runs)
                    for left, both in self._values(test.expr, found, state, where)
                )
        true = 0
        for value, where in self._values(test, found, state, runs):
            drawn = (
                self._drawn_answers(test, [True, False], found, state, where) if value is UNKNOWN else [(value, where)]
            )
            true |= sum(share for answer, share in drawn if answer)
        return true

    def _compare(
        self, left: nodes.Node, right: nodes.Operand, known: tuple[Json, Json], found: Parsed, state: State, runs: Runs
    ) -> Runs:
        """Of two unknown values, chance decides how they stand, so that `a > b` and `a <= b` are opposites."""
        compare = _OPERATORS[right.op]
        if UNKNOWN not in known:
            with suppress(TypeError, ValueError):
                return runs if compare(*map(Operand, known)) else 0
        # The left side is taken as 0, and the right is drawn from values for which each comparison can go either way.
        stands: list[Json] = [[0], []] if right.op in ("in", "notin") else [-1, 0, 1]
        drawn = self._drawn_answers(nodes.List([left, right.expr]), stands, found, state, runs)
        return sum(share for stand, share in drawn if compare(0, stand))

    def _drawn_answers(
        self, part: nodes.Node, answers: list[Json], found: Parsed, state: State, runs: Runs
    ) -> Iterator[tuple[Json, Runs]]:
        for writes, where in self._by_writes(part, found, state, runs):
            for answer, share in self._draw((len(answers), self._text(part), *writes.values()), lambda: answers):
                yield answer, where & share

    def _values(self, part: nodes.Node, found: Parsed, state: State, runs: Runs) -> Iterator[tuple[Json, Runs]]:
        """Part the runs by the expression's value: its own where that is known, else a sample, else UNKNOWN."""
        if isinstance(part, nodes.Filter) and part.name in DEFAULT and isinstance(part.node, nodes.Name):
            if lacking := runs & state.lacks(part.node.name) if part.node.name in found.names else 0:
                yield from self._values(part.args[0] if part.args else nodes.Const(""), found, state, lacking)
            part, runs = part.node, runs & ~lacking
        if isinstance(part, nodes.Const) and runs:
            yield part.value, runs
            return
        for writes, where in self._by_writes(part, found, state, runs):
            if (value := self.value(part, writes.get)) is not UNKNOWN:
                yield value, where
                continue
            drawn = self._draw((self._text(part), *writes.values()), lambda: self._samples(part, found))
            yield from ((sample, where & share) for sample, share in drawn if where & share)

    def _samples(self, part: nodes.Node, found: Parsed) -> list[Json]:
        """A value for each way in which the graph's comparisons of this expression can come out."""
        shape, constants = self._shapes.of(part, found), self._compared.get(self._text(part), [])
        if allowed := [True, False] if shape.get("type") == "boolean" else choices(shape):
            return allowed
        if isinstance(part, nodes.Mod) and literal(part.right) in range(1, _MOST_SAMPLES):
            return list(range(int(literal(part.right))))
        if not 0 < len(constants) <= _MOST_SAMPLES:
            return [UNKNOWN]
        if all(isinstance(constant, int | float) and not isinstance(constant, bool) for constant in constants):
            counted = isinstance(part, nodes.Filter) and part.name == "length"
            step = 1 if counted or shape.get("type") == "integer" else 1e-6
            samples = {constant + side * step for constant in constants for side in (-1, 0, 1)}
            return sorted(sample for sample in samples if sample >= 0 or not counted) or [UNKNOWN]
        flags = {constant for constant in constants if isinstance(constant, bool)}
        others: list[Json] = [] if {True, False} <= flags else ["\0anything else"]
        return constants + others

    def _draw(self, key: tuple[object, ...], samples: Callable[[], list[Json]]) -> list[tuple[Json, Runs]]:
        if key not in self._drawn:
            values = samples()
            self._drawn[key] = list(zip(values, self._dice.deal(ALL, len(values)), strict=True))
        return self._drawn[key]

    def missing_reads(self, part: nodes.Node, found: Parsed, state: State, runs: Runs) -> Iterator[_Read]:
        """The keys that are read while they have no value, each with the runs in which that happens."""
        yield from (yield from self._undefined(part, found, state, runs))

    def _outcomes(self, test: nodes.Node, found: Parsed, state: State, runs: Runs) -> tuple[Runs, Runs]:
        """Where a test is true, and where false. Neither, if it reads an unfollowed variable: that may be a guard."""
        if found.unfollowed and not found.unfollowed.isdisjoint(self._described(test)[2]):
            return 0, 0
        true = self.truth(test, found, state, runs)
        return true, runs & ~true

    def _undefined(
        self, part: nodes.Node, found: Parsed, state: State, runs: Runs
    ) -> Generator[_Read, None, list[_Read]]:
        """Yields the reads that fail inside the part, and returns those that make its own value undefined."""
        if not runs:
            return []
        match part:
            case nodes.Name():
                lacking = runs & state.lacks(part.name) if part.name in found.names else 0
                return [(part.name, lacking)] if lacking else []
            case nodes.Test() if part.name in _SAFE_TESTS:
                yield from self._undefined(part.node, found, state, runs)
                return []
            case nodes.Filter(name="default" | "d") if part.node:
                lacking = 0
                for _, where in (yield from self._undefined(part.node, found, state, runs)):
                    lacking |= where
                return (yield from self._undefined(part.args[0], found, state, lacking)) if part.args else []
            case nodes.And() | nodes.Or():
                yield from self.missing_reads(part.left, found, state, runs)
                true, false = self._outcomes(part.left, found, state, runs)
                goes_on = true if isinstance(part, nodes.And) else false
                return (yield from self._undefined(part.right, found, state, goes_on))
            case nodes.CondExpr():
                yield from self.missing_reads(part.test, found, state, runs)
                true, false = self._outcomes(part.test, found, state, runs)
                first = yield from self._undefined(part.expr1, found, state, true)
                second = (yield from self._undefined(part.expr2, found, state, false)) if part.expr2 else []
                return first + second
            case nodes.If():
                for branch in (part, *part.elif_):
                    yield from self.missing_reads(branch.test, found, state, runs)
                    true, runs = self._outcomes(branch.test, found, state, runs)
                    for statement in branch.body:
                        yield from self.missing_reads(statement, found, state, true)
                children: Iterable[nodes.Node] = part.else_
            case nodes.For():
                yield from self.missing_reads(part.iter, found, state, runs)
                runs, children = self._outcomes(part.iter, found, state, runs)[0], part.body
            case nodes.Assign():
                yield from self._undefined(part.node, found, state, runs)
                return []
            case _:
                children = part.iter_child_nodes()
        for child in children:
            yield from self.missing_reads(child, found, state, runs)
        return []
