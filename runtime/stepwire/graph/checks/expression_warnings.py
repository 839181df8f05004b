"""Expressions that cannot mean what their author wants, judged by the shapes of the values."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jinja2 import nodes

from stepwire.errors import Problem, suggestion
from stepwire.graph.checks.shapes import Shapes, choices, fields
from stepwire.graph.checks.syntax import DEFAULT, Parsed, literal, parse, spelt
from stepwire.graph.program import Program
from stepwire.graph.settings import Source

_SINGLE_BRACES = re.compile(r"(?<![{$])\{ *(\w+) *\}(?!\})")
_OPEN_ENDED = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref")


def expression_problems(program: Program, shapes: Shapes, sources: list[list[Source]]) -> Iterator[Problem]:
    for node, texts in zip(program.nodes, sources, strict=True):
        for path, text, kind in texts:
            setting, found = str(path[0]), parse(text, kind)
            messages = list(_doubts(found, shapes)) if found else []
            if not found and setting in node.settings_with(editor="prompt"):
                messages += [
                    f"has {{{name}}}, which stays as it is. To insert the value, write {{{{ {name} }}}}."
                    for name in _SINGLE_BRACES.findall(text)
                    if name in program.inputs
                ]
            yield from (Problem("warning", node.id, f"{setting} {message}", setting) for message in messages)


def _doubts(found: Parsed, shapes: Shapes) -> Iterator[str]:
    exempt: set[int] = set()
    for part in found.parts:
        if isinstance(part, nodes.Compare):
            sides = [part.expr, *(operand.expr for operand in part.ops)]
            for left, operand in zip(sides, part.ops, strict=False):
                if operand.op not in ("in", "notin"):
                    yield from _mismatch(left, operand.expr, operand.op, found, shapes)
                    yield from _mismatch(operand.expr, left, operand.op, found, shapes)
        elif isinstance(part, nodes.Getattr):
            shape = shapes.of(part.node, found.names)
            known = fields(shape)
            if id(part) in exempt or part.attr in known or any(map(shape.get, _OPEN_ENDED)):
                continue
            if known:
                remedy = suggestion(part.attr, known) or f" Its fields are: {', '.join(known)}."
                yield f"reads {spelt(part)}, but {spelt(part.node)} has no such field.{remedy}"
            elif shape.get("type") == "string":
                remedy = "For fields from a model, give its node a schema."
                yield f"reads {spelt(part)}, but {spelt(part.node)} is text, which has no fields. {remedy}"
        elif isinstance(part, nodes.Call | nodes.Test) or (isinstance(part, nodes.Filter) and part.name in DEFAULT):
            # What is called is a method, and what is tested or given a default may well be missing.
            exempt.add(id(next(part.iter_child_nodes(), None)))


def _mismatch(side: nodes.Expr, other: nodes.Expr, operator: str, found: Parsed, shapes: Shapes) -> Iterator[str]:
    shape = shapes.of(side, found.names)
    if shape.get("type") == "string" and shapes.of(other, found.names).get("type") in ("number", "integer"):
        effect = "they are never equal" if operator in ("eq", "ne") else "the step will fail"
        remedy = (
            "Leave out the quotes."
            if isinstance(side, nodes.Const)
            else f"Write {spelt(side)} | float, or have it be a number from the start."
        )
        yield f"compares the text {spelt(side)} with the number {spelt(other)}, so {effect}. {remedy}"
    allowed, constant = choices(shape), literal(other)
    if operator in ("eq", "ne") and allowed and isinstance(constant, str) and constant not in allowed:
        listed = [str(value) for value in allowed]
        remedy = suggestion(constant, listed) or f" It is one of: {', '.join(listed)}."
        yield f"compares {spelt(side)} with {constant!r}, a value that it never has.{remedy}"
