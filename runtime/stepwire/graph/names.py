"""State keys whose names no template can read, such as `true` and `none`.

Such a name does no harm until a template tries to read it, so only that is an error. The name alone is a warning.
"""

from __future__ import annotations

from collections.abc import Iterator

from jinja2 import TemplateSyntaxError
from jinja2.lexer import Token

from stepwire.errors import Problem
from stepwire.graph.node import Node, NodeGraph
from stepwire.graph.settings import Source
from stepwire.graph.templates import ENVIRONMENT

_CONSTANTS = ("true", "false", "none", "True", "False", "None")
_BEFORE_A_FIELD_OR_TEST = (".", "|", "is")
_BEFORE_A_USUAL_CONSTANT = ("==", "!=", "else", "=", ":", ",", "(", "[")
_OPERAND_STARTS = ("name", "lparen", "string", "integer", "float")


def why_unreadable(name: str) -> str | None:
    """Why a template cannot read a key with this name, which is an identifier. None if it can."""
    if name in _CONSTANTS or name == "not":
        return f"'{name}' is a word of the template language"
    if _has_unknown_letter(name):
        return f"'{name}' has a letter that templates do not know"
    return None


def _has_unknown_letter(name: str) -> bool:
    """Jinja's table of letters is older than Python's."""
    if name.isascii():
        return False
    try:
        return len(list(ENVIRONMENT.lexer.tokenize(name, state="variable"))) != 1
    except TemplateSyntaxError:
        return True


def name_problems(program: NodeGraph) -> Iterator[Problem]:
    for name in sorted(program.known_keys):
        if not name.isidentifier() or not (reason := why_unreadable(name)):
            continue
        writers = [node for node in program.nodes if name in node.writes()]
        # A key that is only a node's id was not made to be read, so `x == none` may well mean the constant.
        only_an_id = name not in program.keys and [node.id for node in writers] == [name]
        readers = _after(program, name) if only_an_id else program.nodes
        remedy = f"Rename the {'node' if only_an_id else 'key'}."
        errors = [
            Problem("error", node.id, f"{setting} cannot read the key '{name}': {reason}. {remedy}", setting)
            for node in readers
            for source in node.sources()
            if _tries_to_read(source, name, only_an_id)
            for setting in [str(source.path[0])]
        ]
        message = f"No template can read the key '{name}': {reason}. {remedy}"
        yield from errors or [
            Problem("warning", writers[0].id if writers else None, message, None if writers else "state")
        ]


def _after(program: NodeGraph, node_id: str) -> list[Node]:
    plan = program.plan
    wires = (wire for port in plan.outgoing[plan.number[node_id]].values() for wire in port)
    return [program.nodes[number] for number in sorted(plan.reach(wire.target for wire in wires))]


def _tries_to_read(source: Source, name: str, allow_constants: bool) -> bool:
    """Whether the name stands where a key would. `allow_constants` overlooks places in which a constant is usual."""
    try:
        tokens: list[Token] = list(
            ENVIRONMENT.lexer.tokenize(source.text, state="variable" if source.kind == "expression" else None)
        )
    except TemplateSyntaxError:
        return name in source.text and _has_unknown_letter(name)
    edge = Token(0, "eof", "")
    padded = [edge, edge, *tokens, edge]
    for earlier, before, token, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
        if not token.test(f"name:{name}") or before.value in _BEFORE_A_FIELD_OR_TEST or after.type == "assign":
            continue
        if (earlier.value, before.value) == ("is", "not"):
            continue
        if name == "not":
            if after.type not in _OPERAND_STARTS:
                return True
        elif not allow_constants or before.value not in _BEFORE_A_USUAL_CONSTANT or after.value in (".", "[", "|"):
            return True
    return False
