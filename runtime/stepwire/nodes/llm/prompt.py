"""What an LLM node sends, worked out from its settings and a state alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.graph.templates import MISSING, Lookup, render
from stepwire.nodes.llm.settings import LlmSettings
from stepwire.prompting.chat_history import ChatHistory, history_of
from stepwire.values import as_text
from stepwire.values.messages import Message, Role, message


class Prompt(NamedTuple):
    system: list[Message]
    examples: list[Message]
    history: ChatHistory
    asked: list[Message]
    """The user's message. Empty if the history's last turn is the one to answer."""

    @property
    def present_turns(self) -> int:
        """How many of the history's turns are being answered, and so are never left out."""
        return 0 if self.asked else 1

    def outside_window(self, window: int | None) -> int:
        """How many of the history's first messages a window leaves out."""
        return 0 if window is None else self.history.start_of_last(window + self.present_turns)

    def without(self, count: int) -> Prompt:
        return self._replace(history=self.history.without(count))

    def messages(self, since: Sequence[Message] = ()) -> list[Message]:
        """All system messages come first, as many models require. `since` is what has followed the user's message."""
        if not self.asked and not self.history.turns:
            raise Failure("arguments", "There is nothing to send: the prompt is empty, and so is any history.")
        return [*self.system, *self.history.head(), *self.examples, *self.history.turns, *self.asked, *since]


def rendered_prompt(node: LlmSettings, lookup: Lookup) -> Prompt:
    def said(role: Role, setting: str | None) -> list[Message]:
        return unless_blank(role, as_text(render(setting or "", lookup)))

    system, asked = said("system", node.system), said("user", node.prompt)
    pairs = [said("user", example.user) + said("assistant", example.assistant) for example in node.examples]
    stored = lookup(node.history) if node.history else MISSING
    history = history_of([] if stored is MISSING else stored)
    if not asked and not history.turns:  # Providers want a message from the user.
        system, asked = [], said("user", node.system)
    return Prompt(system, [one for pair in pairs if len(pair) == 2 for one in pair], history, asked)


def unless_blank(role: Role, text: str) -> list[Message]:
    return [message(role, text)] if text.strip() else []
