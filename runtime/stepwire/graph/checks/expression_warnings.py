"""Warnings about templates that cannot mean what their author wants, judged by the shapes of the values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from jinja2 import nodes

from stepwire.errors import Problem, suggestion
from stepwire.graph.checks.shapes import CELL, Shapes, choices, fields
from stepwire.graph.checks.syntax import DEFAULT, Parsed, keyword, literal, parse, spelt
from stepwire.graph.program import Program
from stepwire.graph.settings import Source
from stepwire.graph.templates.comparing import contains
from stepwire.values import Json, JsonSchema, brief
from stepwire.values.files import FILE_SCHEMA

_SINGLE_BRACES = re.compile(r"(?<![{$])\{ *(\w+) *\}(?!\})")
_JINJA_COMMENT = re.compile(r"\{#-?\s[^#]*\s-?#\}")
_RAW = re.compile(r"\{%-?\s*raw")
_OPEN_ENDED = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref")
_ORDERING_TESTS = ("<", "<=", ">", ">=", "lt", "le", "gt", "ge", "lessthan", "greaterthan")


def expression_problems(program: Program, shapes: Shapes, sources: list[list[Source]]) -> Iterator[Problem]:
    for node, texts in zip(program.nodes, sources, strict=True):
        for path, text, kind in texts:
            setting, found = str(path[0]), parse(text, kind)
            messages = list(_Expressions(found, shapes.inside(node)).doubts()) if found else []
            if not found and setting in node.settings_with(editor="prompt"):
                messages += [
                    f"has {{{name}}}, which stays as it is. To insert the value, write {{{{ {name} }}}}."
                    for name in _SINGLE_BRACES.findall(text)
                    if name in program.inputs
                ]
            # An agent may hand a file to a tool, and a prompt may name one that is attached.
            if found and node.has_prompt and not node.is_agent() and not node.folder_paths():
                is_prompt = setting in node.settings_with(editor="prompt")
                messages += _files_as_text(found, shapes.inside(node)) if is_prompt else ()
            if (comment := _JINJA_COMMENT.search(text)) and not _RAW.search(text):
                remedy = "Move a remark to the node's notes. If it is meant to stay, put it in a {% raw %} block."
                messages.append(f"has {brief(comment[0])}, which stays in the text: it is no comment. {remedy}")
            yield from (Problem("warning", node.id, f"{setting} {message}", setting) for message in messages)


def _files_as_text(found: Parsed, shapes: Shapes) -> Iterator[str]:
    for part in (part for output in found.tree.find_all(nodes.Output) for part in output.nodes):
        if FILE_SCHEMA in (shape := shapes.of(part, found), shape.get("items")):
            remedy = "Put it in attach, or read its text with read_file."
            yield f"inserts {spelt(part)}, which gives the model a file's name and size but not its content. {remedy}"


def _may_equal(allowed: list[Json], constant: str) -> bool:
    with suppress(ValueError):
        return contains(allowed, constant)
    return True


def _is_text(shape: JsonSchema) -> bool:
    return shape.get("type") == "string"


def _is_number(shape: JsonSchema) -> bool:
    return shape.get("type") in ("number", "integer")


class _Expressions:
    """Judges one template. Each doubt is a message that follows the name of the setting."""

    def __init__(self, found: Parsed, shapes: Shapes) -> None:
        self._found, self._shapes = found, shapes

    def _shape(self, part: nodes.Node) -> JsonSchema:
        return self._shapes.of(part, self._found)

    def doubts(self) -> Iterator[str]:
        exempt: set[int] = set()
        for part in self._found.parts:
            if isinstance(part, nodes.Call | nodes.Test) or (isinstance(part, nodes.Filter) and part.name in DEFAULT):
                # What is called is a method, and what is tested or given a default may well be missing.
                exempt.add(id(part.node))
            elif isinstance(part, nodes.Compare):
                yield from self._of_comparison(part)
            elif isinstance(part, nodes.Getattr) and id(part) not in exempt:
                yield from self._of_field(part)
            elif isinstance(part, nodes.BinExpr) and not isinstance(part, nodes.And | nodes.Or):
                yield from self._of_arithmetic(part)
            elif isinstance(part, nodes.Filter):
                yield from self._of_filter(part)

    def _of_field(self, part: nodes.Getattr) -> Iterator[str]:
        shape = self._shape(part.node)
        known = fields(shape)
        if part.attr in known or any(map(shape.get, _OPEN_ENDED)):
            return
        if known:
            remedy = suggestion(part.attr, known) or f" Its fields are: {', '.join(known)}."
            remedy += " For its text, use the tool read_file." if shape == FILE_SCHEMA else ""
            yield f"reads {spelt(part)}, but {spelt(part.node)} has no such field.{remedy}"
        elif _is_text(shape):
            remedy = "For fields from a model, give its node a schema."
            yield f"reads {spelt(part)}, but {spelt(part.node)} is text, which has no fields. {remedy}"

    def _of_comparison(self, comparison: nodes.Compare) -> Iterator[str]:
        sides = [comparison.expr, *(operand.expr for operand in comparison.ops)]
        for left, operand in zip(sides, comparison.ops, strict=False):
            if operand.op not in ("in", "notin"):
                yield from self._of_sides(left, operand.expr, is_equality=operand.op in ("eq", "ne"))
                yield from self._of_sides(operand.expr, left, is_equality=operand.op in ("eq", "ne"))

    def _of_sides(self, side: nodes.Expr, other: nodes.Expr, *, is_equality: bool) -> Iterator[str]:
        shape = self._shape(side)
        if _is_text(shape) and _is_number(self._shape(other)):
            effect = "they are equal only if the text spells that number" if is_equality else "the step will fail"
            remedy = (
                "Leave out the quotes."
                if isinstance(side, nodes.Const)
                else f"Write {spelt(side)} | float, or have it be a number from the start."
            )
            yield f"compares the text {spelt(side)} with the number {spelt(other)}, so {effect}. {remedy}"
        allowed, constant = choices(shape), literal(other)
        if is_equality and allowed and isinstance(constant, str) and not _may_equal(allowed, constant):
            listed = [str(value) for value in allowed]
            remedy = suggestion(constant, listed) or f" It is one of: {', '.join(listed)}."
            yield f"compares {spelt(side)} with {constant!r}, a value that it never has.{remedy}"

    def _of_arithmetic(self, part: nodes.BinExpr) -> Iterator[str]:
        left, right = self._shape(part.left), self._shape(part.right)
        if part.operator == "+" and left == right == CELL:
            remedy = "To add them, write | float after each; to join them, write ~."
            yield f"uses + on the texts {spelt(part.left)} and {spelt(part.right)}, which fails for numbers. {remedy}"
        for side, shape, other in ((part.left, left, right), (part.right, right, left)):
            if part.operator == "+":
                fails = _is_text(shape) and _is_number(other)
            else:  # `*` repeats a text and `%` formats one, but a table's cell is hardly meant for that.
                fails = shape == CELL if part.operator in ("*", "%") else _is_text(shape)
            if fails:
                joining = " To join texts and numbers, write ~." if part.operator == "+" else ""
                remedy = f"Write {spelt(side)} | float.{joining}"
                yield f"uses {part.operator} on the text {spelt(side)}, so the step will fail. {remedy}"

    def _of_filter(self, part: nodes.Filter) -> Iterator[str]:
        match part:
            case nodes.Filter(name="round" | "abs") if part.node and _is_text(self._shape(part.node)):
                yield f"gives {part.name} the text {spelt(part.node)}, so the step will fail. Write | float before it."
            case nodes.Filter(name="sum"):
                attribute = part.args[0] if part.args else keyword(part, "attribute")
                if _is_text(self._shapes.of_items(part, self._found, attribute)):
                    picking = f"map(attribute={spelt(attribute)}) | " if attribute else ""
                    yield f"sums texts, so the step will fail. Give each | float first: {picking}map('float') | sum."
            case nodes.Filter(name="select" | "reject", args=[test, bound]):
                yield from self._of_selection(part, None, test, bound)
            case nodes.Filter(name="selectattr" | "rejectattr", args=[attribute, test, bound]):
                yield from self._of_selection(part, attribute, test, bound)

    def _of_selection(
        self, part: nodes.Filter, attribute: nodes.Node | None, test: nodes.Node, bound: nodes.Node
    ) -> Iterator[str]:
        orders_texts = literal(test) in _ORDERING_TESTS and _is_text(
            self._shapes.of_items(part, self._found, attribute)
        )
        if orders_texts and _is_number(self._shape(bound)):
            remedy = f"Write {spelt(bound)} | string: texts that spell numbers are ordered by value."
            yield f"has {part.name} order texts against the number {spelt(bound)}, so the step will fail. {remedy}"
