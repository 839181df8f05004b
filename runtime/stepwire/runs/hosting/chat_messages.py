"""A message in a served chat: the run that it would start, and the keys by which its chat is known again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from stepwire.errors import UsageError
from stepwire.files.handle import File
from stepwire.graph.chat_binding import files_input, message_input
from stepwire.graph.program import Program
from stepwire.runs.hosting.orders import Order
from stepwire.values import Json, digest
from stepwire.values.files import FileValue
from stepwire.values.messages import Role, message


class EarlierMessage(NamedTuple):
    role: Role
    text: str
    files: Sequence[File] = ()


class ChatMessage(NamedTuple):
    text: str
    files: Sequence[File] = ()
    earlier: Sequence[EarlierMessage] = ()
    """The chat so far, from a client that names no conversation."""
    sender: str | None = None
    """Whatever else tells such a client's users apart."""


def text_and_files(content: Json, file_in: Callable[[Json], File]) -> tuple[str, list[File]]:
    """Of a message's content: a text, or a list of parts. `file_in` reads or refuses each part that is no text."""
    texts, files = [], []
    for part in content if isinstance(content, list) else [{"text": content}]:
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            files.append(file_in(part))
    return "\n".join(texts), files


def with_message(order: Order, sent: ChatMessage) -> Order:
    """The order for a run that takes the message, its files and the earlier messages."""
    program = order.graph.program
    inputs = order.inputs | {message_input(program, order.inputs): sent.text}
    inputs |= _as_input(list(sent.files), program, order.inputs)
    keys = history_keys(program) if sent.earlier and order.conversation is None else []
    # The host makes values of the files.
    earlier = [message(one.role, one.text, cast(Sequence[FileValue], one.files)) for one in sent.earlier]
    given = {key: earlier for key in keys if key in program.inputs}
    return replace(order, inputs=given | inputs, remembered={key: earlier for key in keys if key not in given})


def history_keys(program: Program) -> list[str]:
    """The keys from which the graph's models read the turns that came before the run."""
    own = {key for node in program.nodes if (key := node.chat_history_key())}
    inner = {f"{node}/{key}" for node, graph in program.included.items() for key in history_keys(graph)}
    return sorted(key for key in own | inner if key in program.conversation_keys or key in program.inputs)


def _as_input(attached: list[File], program: Program, given: dict[str, Json]) -> dict[str, Json]:
    if not attached:
        return {}
    if (name := files_input(program, given)) is None:
        raise UsageError(f"'{program.name}' has no one input for a message's files. Give it an input of the type file.")
    if program.inputs[name].items:
        return {name: attached}
    if attached[1:]:
        raise UsageError(f"The input '{name}' takes one file, and the message has {len(attached)}.")
    return {name: attached[0]}


class ChatKeys:
    """A named conversation has one key. Any other chat is known only by all that was said in it, so it has a new key
    with each message."""

    def __init__(self, order: Order, sent: ChatMessage) -> None:
        self._earlier = sent.earlier if order.conversation is None else ()
        self._places: dict[str, int] = {}
        """By each key that the chat has had, how many of the earlier messages there were by then."""
        if order.conversation is not None:
            self.now = digest([order.graph.mark, order.conversation])
            self._places[self.now] = 0
            return
        whose = [order.graph.mark, order.labels, order.inputs, sent.sender]
        so_far = hashlib.sha256(json.dumps(whose, sort_keys=True, default=_digest_of).encode())
        for count, one in enumerate([*sent.earlier, EarlierMessage("user", sent.text, sent.files)], 1):
            so_far.update(json.dumps([one.role, one.text.strip(), *map(_digest_of, one.files)]).encode())
            if one.role == "user" and count <= len(sent.earlier):
                self._places[so_far.hexdigest()] = count
        self.now = so_far.hexdigest()

    @property
    def before(self) -> list[str]:
        return list(self._places)

    def is_still_at(self, key: str, line: str) -> bool:
        """Whether every reply since then has ended with this line. Another chat may have begun with the same words."""
        replies = [one.text.rstrip() for one in self._earlier[self._places[key] :] if one.role == "assistant"]
        return not self._earlier or (bool(replies) and all(reply.endswith(line) for reply in replies))


def _digest_of(file: File) -> str:
    return hashlib.sha256(file.read()).hexdigest()
