"""What the person in a chat is told of a run that waits. Nothing of an operator's question ever reaches them."""

from __future__ import annotations

from collections.abc import Iterable

from stepwire.values import as_text
from stepwire.values.answers import answer_schema
from stepwire.values.forms import as_filled, fields_of
from stepwire.values.requests import Question, is_for_chat

WITH_AN_OPERATOR = "A person has to check this first. The reply will follow once they have."
NOT_PASSED_ON = (
    "Your earlier message is still being checked, so this one was not passed on. Please send it again later."
)


def for_chat(waiting: Iterable[Question]) -> list[Question]:
    """The next message answers the first of these."""
    return list(filter(is_for_chat, waiting))


def waiting_line(waiting: Iterable[Question]) -> str:
    """The question that the next message answers, or else a neutral line."""
    questions = for_chat(waiting)
    return as_message(questions[0]) if questions else WITH_AN_OPERATOR


def as_message(question: Question) -> str:
    texts = [one for one in question.get("documents", ()) if isinstance(one, str)]
    return "\n\n".join(filter(None, [question["prompt"].strip(), *map(str.strip, texts), how_to_answer(question)]))


def how_to_answer(question: Question) -> str:
    """Empty where the question says enough."""
    fields, filled = fields_of(answer_schema(question)), as_filled(question.get("value"), question.get("schema", {}))
    if len(fields) < 2:
        options = question["choices"] or next(iter(fields.values()), question.get("schema", {})).get("enum")
        return f"({' / '.join(map(as_text, options))})" if options else ""
    filled = filled if isinstance(filled, dict) else {}
    hints = {name: " / ".join(map(as_text, field.get("enum", "…"))) for name, field in fields.items()}
    lines = (f"{name}: {as_text(filled.get(name, hint))}" for name, hint in hints.items())
    return "\n".join(["Please answer like this:", *lines])
