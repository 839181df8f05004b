"""Puts a question to the person at the terminal."""

from __future__ import annotations

import asyncio
import sys
import threading
import time
from concurrent.futures import Future

from stepwire.errors import UsageError
from stepwire.headless import console
from stepwire.values import Json, JsonSchema, as_text, brief
from stepwire.values.answers import CHOICE, answer_schema, fitting_answer
from stepwire.values.files import described
from stepwire.values.forms import as_filled, fields_of, misfits, typed_value
from stepwire.values.requests import Question

_next_line: Future[bytes] | None = None


async def ask(question: Question) -> Json:
    """An answer that fits. Raises EOFError at the end of the input, and TimeoutError at the question's deadline."""
    console.tell(f"{question['step']} asks: {question['prompt']}")
    for document in question.get("documents", ()):
        console.tell(document if isinstance(document, str) else f"About {described(document)}")
    if question["choices"] and "schema" in question and "value" in question:
        console.tell(f"Filled in with {brief(question['value'], 1000)}")
    if "call" in question and (forms := answer_forms(question)):
        console.tell(forms)
    async with asyncio.timeout(question["deadline"] - time.time() if "deadline" in question else None):
        filled = as_filled(question.get("value"), question.get("schema", {}))
        while True:
            filled = await _fill_in(question, filled)
            try:
                return fitting_answer(question, filled)
            except UsageError as error:
                console.tell(str(error))


def answer_forms(question: Question) -> str:
    """How an answer is typed, where that is not plain."""
    if "schema" in question.get("call", ()):
        return "Answer yes or no. Give a reason as `no: REASON`, or change arguments as `yes: NAME=VALUE`."
    if fields := fields_of(answer_schema(question)):
        filled = f" It is filled in with {brief(question['value'], 300)}." if "value" in question else ""
        return f"The answer is a JSON object, or `NAME: VALUE, ...`, with the fields {', '.join(fields)}.{filled}"
    return ""


async def _fill_in(question: Question, filled: Json) -> Json:
    """A form is asked field by field. Enter keeps what is filled in."""
    schema = answer_schema(question) or {}
    if not (fields := fields_of(schema)):
        offered = None if question["choices"] else question.get("value")
        return await _typed("", question["choices"], offered) or ("" if offered is None else offered)
    values = dict(filled) if isinstance(filled, dict) else {}
    if question["choices"]:  # It comes first, as it may spare the person the fields.
        await _fill_field(values, CHOICE, fields.pop(CHOICE), schema)
    for name, field in () if values.get(CHOICE) in question.get("skip_form", ()) else fields.items():
        await _fill_field(values, name, field, schema)
    return values


async def _fill_field(values: dict[str, Json], name: str, field: JsonSchema, schema: JsonSchema) -> None:
    while True:
        if text := await _typed(f"{name} ", list(map(as_text, field.get("enum", ()))), values.get(name)):
            values[name] = typed_value(text, field)
        elif name not in schema.get("required", ()) and values.get(name) is None:
            values.pop(name, None)
        if not (faults := [str(misfit) for misfit in misfits(values, schema) if misfit.path[:1] == (name,)]):
            return
        console.tell(" ".join(faults))


async def _typed(label: str, choices: list[str], filled: Json) -> str:
    """The first letters of a choice are enough."""
    offer = f"[{'/'.join(choices)}] " * bool(choices) + f"({brief(filled)}) " * (filled is not None)
    if (line := await read_line(f"{label}{offer}> ")) is None:
        raise EOFError
    begun = [choice for choice in choices if choice.casefold().startswith(line.strip().casefold())]
    return begun[0] if len(begun) == 1 and line.strip() else line


async def read_line(prompt: str) -> str | None:
    """None at the end of the input. A read that was given up on serves the next caller."""
    global _next_line
    if sys.stdin.isatty():
        console.tell(prompt, end="")
    if _next_line is None:
        _next_line = Future()
        _next_line.set_running_or_notify_cancel()
        threading.Thread(target=_read, args=(_next_line,), daemon=True).start()
    line = b""
    try:
        line = await asyncio.wrap_future(_next_line)
    finally:
        if not line and sys.stdin.isatty():
            console.tell("")
    _next_line = None
    return line.decode("utf-8-sig", errors="replace").rstrip("\r\n") if line else None


def _read(line: Future[bytes]) -> None:
    # Unbuffered, because a thread that waits inside sys.stdin holds a lock that Python needs in order to exit.
    try:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream:
            line.set_result(stream.readline())
    except OSError:
        line.set_result(b"")
