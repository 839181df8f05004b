"""A graph as a partner in a chat: which input takes the message, and which output is the reply."""

from __future__ import annotations

from collections.abc import Container, Mapping

from stepwire.errors import UsageError
from stepwire.graph.model import StateKey
from stepwire.graph.program import Program
from stepwire.values import Json, as_text, fits


def message_input(program: Program, given: Container[str] = ()) -> str:
    """The one that `chat` names, or else the only text input that is not `given`."""
    if (chat := program.graph.chat) and chat.input:
        return chat.input
    if not (name := text_input(program.inputs, given)):
        raise UsageError(f"'{program.name}' does not say which input takes the message. Set chat.input in the graph.")
    return name


def reply_output(program: Program) -> str | None:
    """The one that `chat` names, or else the only one."""
    if (chat := program.graph.chat) and chat.output:
        return chat.output
    names = {name for node in program.nodes for name in node.graph_outputs()}
    return names.pop() if len(names) == 1 else None


def reply_text(program: Program, outputs: dict[str, Json]) -> str:
    """Where no one output is the reply, all of them as JSON."""
    if (name := reply_output(program)) in outputs:
        return as_text(outputs[name])
    return as_text(next(iter(outputs.values())) if len(outputs) == 1 else outputs)


def files_input(program: Program, given: Container[str] = ()) -> str | None:
    """The input that takes a message's files: the only one for files that is not `given`, or the only required one."""
    return _sole({name: key for name, key in program.inputs.items() if name not in given and key.takes_files})


def text_input(inputs: Mapping[str, StateKey], given: Container[str] = ()) -> str | None:
    """The only one for text that is not `given`, or the only required one."""
    return _sole({name: key for name, key in inputs.items() if name not in given and fits("", key.value_type)})


def _sole(inputs: Mapping[str, StateKey]) -> str | None:
    found = [name for name, key in inputs.items() if key.required] or list(inputs)
    return found[0] if len(found) == 1 else None
