"""Which of an agent's calls wait for a person, and what the model is told of their verdict."""

from __future__ import annotations

from collections.abc import Sequence

from stepwire.errors import Failure
from stepwire.graph.templates import Lookup, expression
from stepwire.nodes.llm.settings import ARGS, Approval
from stepwire.services.schemas import fits_schema
from stepwire.services.stringified import unstringified
from stepwire.services.tools.tool import allowed
from stepwire.values import Json, JsonSchema, as_text
from stepwire.values.approvals import Verdict
from stepwire.values.requests import ToolOffer
from stepwire.values.updates import as_dict


def why_to_ask(rules: Sequence[Approval], tool: ToolOffer, args: dict[str, Json], lookup: Lookup) -> str | None:
    """None if the call may go ahead unasked. In any doubt, a person is asked."""
    tests = [rule.when for rule in rules if allowed(tool["name"], [rule.tool])]
    if not tests:
        return None
    if None in tests:
        return "each call of it needs approval"
    seen = _as_the_tool_sees(args, tool["parameters"])
    if not fits_schema(seen, tool["parameters"]):  # A tool may read "yes" as true, which a test would not.
        return "its arguments are not of the types that the tool declares, so they could not be tested"
    seen = _defaults(tool["parameters"]) | seen
    for test in tests:
        try:
            if expression(test).render(lambda name: seen if name == ARGS else lookup(name)):
                return f"{test} is true"
        except Failure as failure:
            return f"its test failed: {failure.message}"
    return None


def _as_the_tool_sees(args: dict[str, Json], schema: JsonSchema) -> dict[str, Json]:
    return as_dict(unstringified(args, schema))


def _defaults(schema: JsonSchema) -> dict[str, Json]:
    fields = as_dict(schema.get("properties"))
    return {name: field["default"] for name, field in fields.items() if "default" in as_dict(field)}


def refusal(verdict: Verdict) -> str:
    refused = "A person refused this call, so it was not made. Do not try it again."
    return f"{refused} Their reason: {verdict.reason}" if verdict.reason else refused


def change_notice(verdict: Verdict) -> str:
    """Goes before the result. The call itself stays in the history as the model made it, since it may be signed."""
    return f"[A person changed the arguments, so the call was made with {as_text(verdict.args)} in place of yours.]\n"
