"""Which answers a question takes. Every front end hands a person's answer to `fitting_answer`, typed or as a value.

| The question has | The answer is |
|---|---|
| `choices` | One of them |
| `schema` | A value that fits it |
| both | The fields, and `choice`. A choice in `skip_form` needs no fields, and keeps only those that fit |
| a `call` with a `schema` | `yes`, `no`, `{"choice": "no", "reason": ...}` or `{"choice": "yes", "args": {...}}` |
| none of these | Any value |
"""

from __future__ import annotations

import re
from typing import NoReturn

from stepwire.errors import UsageError, suggestion
from stepwire.values import Json, JsonSchema, as_text, same
from stepwire.values.approvals import YES_OR_NO
from stepwire.values.forms import Misfit, as_filled, field_fits, fields_of, misfits, typed_value
from stepwire.values.requests import ProposedCall, Question

CHOICE = "choice"
"""The field that holds the choice, in an answer that has other fields too."""

_WITH_MORE = re.compile(r"\s*(yes|no)\s*[:,](.*)", re.IGNORECASE | re.DOTALL)
_VERDICT: JsonSchema = {
    "type": "object",
    "properties": {CHOICE: {"enum": YES_OR_NO}, "reason": {"type": "string"}, "args": {"type": "object"}},
    "required": [CHOICE],
    "additionalProperties": False,
}


class UnfitAnswer(UsageError):
    """The question stays open."""

    def __init__(self, message: str, advice: str) -> None:
        super().__init__(message)
        self.advice = advice
        """For a person in a chat, who knows nothing of steps."""


def fitting_answer(question: Question, answer: Json) -> Json:
    """The answer as the step takes it, or raise UnfitAnswer."""
    if (call := question.get("call")) and "schema" in call:
        return _verdict(question, call, answer)
    if (schema := answer_schema(question)) is None:
        return _choice(question, answer) if question["choices"] else answer
    if isinstance(answer, str) and (misfits(answer, schema) or fields_of(schema)):
        answer = _typed_form(question, answer, schema)
    if isinstance(answer, dict) and answer.get(CHOICE) in question.get("skip_form", ()):
        return _fitting_fields(answer, schema)
    _require_fit(question, answer, schema)
    return answer


def answer_schema(question: Question) -> JsonSchema | None:
    return with_choice(question["schema"], question["choices"]) if "schema" in question else None


def with_choice(schema: JsonSchema, choices: list[str]) -> JsonSchema:
    if not choices:
        return schema
    fields = schema.get("properties", {}) | {CHOICE: {"type": "string", "enum": choices}}
    return schema | {"type": "object", "properties": fields, "required": [*schema.get("required", ()), CHOICE]}


def _typed_form(question: Question, text: str, schema: JsonSchema) -> Json:
    """A choice alone takes the fields as they were filled in."""
    is_choice = text.strip().casefold() in map(str.casefold, question["choices"])
    return typed_value(f"{CHOICE}: {text}" if is_choice else text, schema, as_filled(question.get("value"), schema))


def _fitting_fields(answer: dict[str, Json], schema: JsonSchema) -> dict[str, Json]:
    return {
        name: answer[name] for name in fields_of(schema) if name in answer and field_fits(name, answer[name], schema)
    }


def _choice(question: Question, answer: Json) -> Json:
    choices = question["choices"]
    if answer in choices:
        return answer
    typed = as_text(answer).strip().casefold()
    for spelling in (typed, typed.rstrip(".!")):
        if len(alike := [choice for choice in choices if choice.casefold() == spelling]) == 1:
            return alike[0]
    listed = f"one of: {', '.join(choices)}.{suggestion(typed[:200], choices)}"
    raise UnfitAnswer(f"The answer to {question['step']} should be {listed}", f"Please answer with {listed}")


def _verdict(question: Question, call: ProposedCall, answer: Json) -> Json:
    """A plain yes or no is recorded as that word, however it was given."""
    if isinstance(answer, str):
        answer = _typed_verdict(question, call, answer)
    if not isinstance(answer, dict):
        return _choice(question, answer)
    _require_fit(question, answer, _VERDICT)
    if answer[CHOICE] == "no":
        return {CHOICE: "no", "reason": reason} if (reason := answer.get("reason", "").strip()) else "no"
    if same(args := answer.get("args", call["args"]), call["args"]):
        return "yes"
    _require_fit(question, args, call["schema"])
    return {CHOICE: "yes", "args": args}


def _typed_verdict(question: Question, call: ProposedCall, text: str) -> Json:
    """`no: too much` gives a reason, and `yes: amount=50` changes an argument."""
    if not (typed := _WITH_MORE.fullmatch(text)):
        return typed_value(text, _VERDICT) if text.lstrip().startswith("{") else text
    if typed[1].casefold() == "no":
        return {CHOICE: "no", "reason": typed[2]}
    # An argument must be named, or "yes, thanks" would put "thanks" in the only one.
    if not isinstance(args := typed_value(typed[2], call["schema"], call["args"], bare=False), dict):
        _refuse(question, [Misfit((), "should name the arguments that change, as in `yes: amount=50`.")])
    return {CHOICE: "yes", "args": args}


def _require_fit(question: Question, value: Json, schema: JsonSchema) -> None:
    if isinstance(value, str) and (fields := fields_of(schema)):
        example = ", ".join(f"{name}: …" for name in fields)
        _refuse(question, [Misfit((), f"should name its fields, as in `{example}`, or be a JSON object.")])
    if found := misfits(value, schema):
        _refuse(question, found)


def _refuse(question: Question, found: list[Misfit]) -> NoReturn:
    faults = " ".join(map(str, found))
    raise UnfitAnswer(f"The answer to {question['step']} does not fit. {faults}", f"That does not fit. {faults}")
