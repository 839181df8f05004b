"""Dify's texts, which hold variables as `{{#block.output#}}` and are otherwise plain, as templates."""

from __future__ import annotations

import re
from collections.abc import Iterator

from stepwire.graph.settings import inserting
from stepwire.importing.dify.flow import REFERENCE
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.values import Value, literal, operand
from stepwire.values import Json

_OPENING = re.compile(r"\{[{%]|\{\Z")
"""What Jinja would take for its own, also together with a `{{` that follows."""


def escaped(text: str, is_last: bool = True) -> str:
    """A template that gives the text."""
    return _OPENING.sub(lambda found: "{" if is_last and found[0] == "{" else inserting(literal(found[0])), text)


def constant(value: Json) -> Json:
    """A setting that gives the value."""
    if isinstance(value, dict):
        return {key: constant(item) for key, item in value.items()}
    if isinstance(value, list):
        return [constant(item) for item in value]
    return escaped(value) if isinstance(value, str) else value


def pieces(site: Site, text: str, *, may_be_secret: bool = False) -> Iterator[str | Value]:
    for place, part in enumerate(REFERENCE.split(text)):
        if place % 2:
            yield site.value(tuple(part.split(".")), may_be_secret=may_be_secret)
        elif part:
            yield part


def joined(site: Site, parts: list[str | Value], *, as_markdown: bool = False) -> str:
    def spelt(place: int, part: str | Value) -> str:
        if isinstance(part, str):
            return escaped(part, is_last=place == len(parts))
        if part.type == "any":
            site.differs_everywhere("A value whose type the flow does not state goes into a text as JSON.")
        if as_markdown:
            return part.as_markdown()
        return "" if part.holds_files else inserting(_needs_no_conversion(part, len(parts)) or part.as_text())

    return "".join(spelt(place, part) for place, part in enumerate(parts, 1))


def _needs_no_conversion(value: Value, among: int) -> str | None:
    """Among other text, a template itself writes a number or an object as Dify does."""
    is_plain = among > 1 and value.type in ("number", "object") and not value.nullable
    return value.otherwise("''") if is_plain else None


def template_of(site: Site, text: str, *, may_be_secret: bool = False) -> str:
    return joined(site, list(pieces(site, text, may_be_secret=may_be_secret)))


def expression_of(site: Site, text: str) -> str:
    parts = [literal(part) if isinstance(part, str) else part.as_text() for part in pieces(site, text)]
    return parts[0] if len(parts) == 1 else " ~ ".join(map(operand, parts)) or "''"


def number_of(site: Site, text: str) -> str | None:
    """An expression for a text that should spell a number. None if it is plain text that does not."""
    match list(pieces(site, text.strip())):
        case [Value(type="number") as value]:
            return value.code
        case [str(plain)] if re.fullmatch(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d\d?)?", plain, re.ASCII):
            return literal(int(plain) if plain.lstrip("+-").isdigit() else float(plain))
        case [] | [str()]:
            return None
    return f"{operand(expression_of(site, text))} | float"
