"""Shows the working of a bare expression: `n == 3 or tags | length > 2` as `4 == 3 or 1 > 2`.

The expression is cut at its `or`, `and`, `not`, comparisons and tests. What is left between them are *operands*, and
each is replaced by its value. Jinja's syntax tree does not say where a part stands in the text, so the cuts are made in
the tokens, and every part is evaluated as an expression of its own.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.graph.templates.environment import ENVIRONMENT
from stepwire.graph.templates.rendering import Lookup, expression
from stepwire.values import Json, brief

NOT_REACHED = "…"
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
_WIDTH = 60


class Working(NamedTuple):
    text: str
    """The expression with its values put in. `…` stands for what an `and` or an `or` had no need to look at."""
    values: dict[str, Json]
    """Each operand that reads the state, and what its filters began from, by its text."""


def working(source: str, lookup: Lookup) -> Working:
    """An operand that cannot be evaluated stays as it is written."""
    worker = _Worker(lookup)
    return Working(worker.shown(source), worker.values)


class _Worker:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self.values: dict[str, Json] = {}

    def shown(self, source: str) -> str:
        tokens = _outer_tokens(source)
        words = [token.text for token in tokens]
        if "if" in words:
            return self._operand(source)
        for joiner in ("or", "and"):
            if joiner in words:
                return self._joined(_cut(source, tokens, [joiner])[::2], joiner)
        if words[0] == "not":
            return f"not {self.shown(source[tokens[0].end :])}"
        if len(parts := _cut(source, tokens, _COMPARISONS)) > 1:
            return " ".join(part if place % 2 else self._operand(part) for place, part in enumerate(parts))
        if "is" in words:
            subject, *test = _cut(source, tokens, ["is"])
            return " ".join([self._operand(subject), *test])
        if words == ["(", ")"] and "," not in (one.text for one in _outer_tokens(source.strip()[1:-1])):
            return f"({self.shown(source.strip()[1:-1])})"
        return self._operand(source)

    def _joined(self, parts: list[str], joiner: str) -> str:
        shown = [self.shown(parts[0])]
        for before, part in pairwise(parts):
            try:
                goes_on = bool(expression(before).render(self._lookup)) == (joiner == "and")
            except Failure:
                goes_on = False
            shown.append(self.shown(part) if goes_on else NOT_REACHED)
            if not goes_on:
                break
        return f" {joiner} ".join(shown)

    def _operand(self, source: str) -> str:
        source = source.strip()
        tokens = _outer_tokens(source)
        if len(parts := _cut(source, tokens, ["|"])) > 1 and all(token.text != "if" for token in tokens):
            self._operand(parts[0])
        try:
            if not (parsed := expression(source)).names:
                return source
            self.values[source] = parsed.render(self._lookup)
        except Failure:
            return source
        return brief(self.values[source], _WIDTH)


class _Token(NamedTuple):
    text: str
    start: int
    end: int


def _outer_tokens(source: str) -> list[_Token]:
    """Those outside all brackets, and the outermost brackets themselves. A field or a test is one with its prefix."""
    found: list[_Token] = []
    depth = end = 0
    for _, kind, text in ENVIRONMENT.lexer.tokeniter(source.replace("\r", " "), None, state="variable"):
        start, end = end, end + len(text)
        depth -= text in (")", "]", "}")
        if not depth and kind != "whitespace":
            last = found[-1].text if found else ""
            if last == "." or (last, text) == ("not", "in"):
                found[-1] = _Token(f"{last} {text}", found[-1].start, end)
            elif last in ("is", "is not") and text in ("not", "in"):
                found.append(_Token(f"is {text}", start, end))
            else:
                found.append(_Token(text, start, end))
        depth += text in ("(", "[", "{")
    return found or [_Token("", 0, 0)]


def _cut(source: str, tokens: list[_Token], operators: Collection[str]) -> list[str]:
    """Parts and operators by turns."""
    parts, start = [], 0
    for token in tokens:
        if token.text in operators:
            parts += [source[start : token.start].strip(), token.text]
            start = token.end
    return [*parts, source[start:].strip()]
