"""What an LLM node sends, worked out from its settings and a state alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.graph.attachments import files_and_paths
from stepwire.graph.templates import MISSING, Lookup, render
from stepwire.nodes.llm.settings import LlmSettings
from stepwire.prompting.chat_history import ChatHistory, history_of
from stepwire.values import as_text
from stepwire.values.files import FileValue
from stepwire.values.messages import Message, Role, message, text_of


class Prompt(NamedTuple):
    system: list[Message]
    examples: list[Message]
    history: ChatHistory
    asked: list[Message]
    """The user's message, with what has followed it before a hand-off. Empty if the history's last turn is answered."""

    @property
    def present_turns(self) -> int:
        """How many of the history's turns are being answered, and so are never left out."""
        return 0 if self.asked else 1

    def outside_window(self, window: int | None) -> int:
        """How many of the history's first messages a window leaves out."""
        return 0 if window is None else self.history.start_of_last(window + self.present_turns)

    def within(self, node: LlmSettings) -> Prompt:
        """With as much of the history as the node sends, unless it writes a summary first."""
        history = self.history.shortened(self.outside_window(node.window), node.model or "")
        return self._replace(history=history)

    def with_files(self, files: Sequence[FileValue]) -> Prompt:
        """They go with the user's message, or as a message of their own."""
        text = "".join(map(text_of, self.asked))
        return self._replace(asked=[message("user", text, files)]) if files else self

    def messages(self, since: Sequence[Message] = ()) -> list[Message]:
        """All system messages come first, as many models require. `since` is what has followed the user's message."""
        if not self.asked and not self.history.turns:
            raise Failure("arguments", "There is nothing to send: the prompt is empty, and so is any history.")
        return [*self.system, *self.history.head(), *self.examples, *self.history.turns, *self.asked, *since]


def rendered_prompt(node: LlmSettings, lookup: Lookup, *, is_receiver: bool) -> Prompt:
    """A receiver of a hand-off is given the user's message, and so needs none of its own."""

    def said(role: Role, setting: str | None) -> list[Message]:
        return unless_blank(role, as_text(render(setting or "", lookup)))

    system, asked = said("system", node.system), said("user", node.prompt)
    pairs = [said("user", example.user) + said("assistant", example.assistant) for example in node.examples]
    stored = lookup(node.history) if node.history else MISSING
    history = history_of([] if stored is MISSING else stored)
    if not (asked or history.turns or is_receiver or attachments(node, lookup)):  # Providers want a user's message.
        system, asked = [], said("user", node.system)
    return Prompt(system, [one for pair in pairs if len(pair) == 2 for one in pair], history, asked)


def stored_message(node: LlmSettings, prompt: Prompt, files: Sequence[FileValue], lookup: Lookup) -> list[Message]:
    """The user's message, as a history is to have it."""
    if node.message is None or not node.history or not (node.record or node.handoffs):
        return prompt.asked
    text = as_text(render(node.message, lookup))
    return [message("user", text, files)] if files else unless_blank("user", text)


def attachments(node: LlmSettings, lookup: Lookup) -> list[FileValue | str]:
    return files_and_paths(render(node.attach, lookup))


def unless_blank(role: Role, text: str) -> list[Message]:
    return [message(role, text)] if text.strip() else []
