"""What a visitor may give a run. Every refusal here is fit for the visitor to read."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from stepwire.errors import UsageError
from stepwire.files.handle import File
from stepwire.graph.chat_binding import files_input, message_input
from stepwire.graph.model import StateKey
from stepwire.graph.program import Program
from stepwire.runs.hosting.chat_messages import history_keys
from stepwire.runs.hosting.uploads import decoded_file
from stepwire.values import Json, brief
from stepwire.values.files import files_in


class Offer(NamedTuple):
    """How a graph's inputs are put to a visitor."""

    message: str | None
    """The input that takes a chat's message. None if the graph is offered as a form."""
    files: str | None
    """The input that takes a message's files."""
    fields: dict[str, StateKey]
    """The others that a visitor fills in."""
    histories: list[str]
    """The inputs that take the conversation so far, which the server gives."""


@lru_cache(maxsize=256)
def offer_of(program: Program) -> Offer:
    """A history is never a field. Nor is a chat's input that has a default, which is the author's to set."""
    history = history_keys(program)
    fields = {name: key for name, key in program.inputs.items() if name not in history}
    histories = [name for name in history if name in program.inputs and name not in program.conversation_keys]
    if program.graph.chat or history:
        with suppress(UsageError):
            message = message_input(program, histories)
            files = files_input(program, [message])
            asked = {name: key for name, key in fields.items() if key.required and name not in (message, files)}
            return Offer(message, files, asked, histories)
    return Offer(None, None, fields, histories)


def visitor_inputs(program: Program, given: dict[str, Json]) -> dict[str, Json]:
    """The inputs of a run, apart from a chat's message and its files. Each upload has become a `File`."""
    fields = offer_of(program).fields
    if unknown := given.keys() - fields.keys():
        raise UsageError(f"There is no input {brief(min(unknown))}.")
    if missing := [name for name, key in fields.items() if key.required and name not in given]:
        raise UsageError(f"The input '{missing[0]}' is missing.")
    return {name: _checked(f"The input '{name}'", value, fields[name]) for name, value in given.items()}


def check_message(program: Program, text: str, files: list[File]) -> None:
    """For a message that begins a run."""
    offer = offer_of(program)
    key = program.inputs[offer.files] if offer.files else None
    if not text.strip() and not files:
        raise UsageError("The message is empty.")
    if offer.message and (objection := program.inputs[offer.message].objection_as_input(text)):
        raise UsageError(f"The message {objection}")
    if files and key is None:
        raise UsageError("This chat takes no files.")
    if key and key.required and not files and not key.items:
        raise UsageError("Attach a file to your message.")
    if key and files[1:] and not key.items:
        raise UsageError("Attach one file at a time.")


def _checked(place: str, value: Json, key: StateKey) -> Json:
    if key.takes_files and value is not None:
        if key.items and isinstance(value, list):
            return [_upload(place, item) for item in value]
        return _upload(place, value)
    if any(files_in(value)):
        raise UsageError(f"{place} takes no file.")
    if objection := key.objection_as_input(value):
        raise UsageError(f"{place} {objection}")
    return value


def _upload(place: str, value: Json) -> File:
    if not isinstance(value, dict) or "data" not in value:
        raise UsageError(f'{place} should be a file, as {{"name": "a.pdf", "data": BASE64}}. No path is read.')
    return decoded_file(value["data"], value.get("name"), value.get("media_type"), place)
