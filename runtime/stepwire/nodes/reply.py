from collections.abc import Mapping
from typing import ClassVar

from stepwire.graph.context import Context
from stepwire.graph.node import KnownShapes, ResultNode
from stepwire.graph.settings import Text, inserting, setting
from stepwire.values import Json, JsonSchema
from stepwire.values.handoffs import HANDOFFS, Handover


class ReplyNode(ResultNode):
    """Says something in the chat, while the run goes on."""

    label = "Reply"
    category = "Flow"
    icon = "mdi6.message-text-outline"
    card_hue = "green"
    palette_words = "say answer respond message chat tell send progress stream"
    palette_order = 65
    starter: ClassVar[dict[str, Json]] = {"text": "One moment, please."}

    text: Text = setting(..., "What is said.", template="value", editor="prompt")

    async def run(self, context: Context) -> Json:
        self._note_saying(context)
        return context.text(self.text)

    def stand_in(self, context: Context, result: Json) -> None:
        self._note_saying(context)

    def _note_saying(self, context: Context) -> None:
        """One that announces a hand-off is silent for the later messages that follow it."""
        handover: Handover | None = (context.read(HANDOFFS) or [None])[-1]
        if handover and handover["following"] and self.id in handover["to"]:
            context.note(why="not said again, as the conversation was handed off before")
        else:
            context.note(said=True)

    def says(self) -> str:
        return self.text

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        return {"type": "string"}

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"text": inserting(key)}

    @classmethod
    def gives_content(cls, data: Mapping[str, Json]) -> bool:
        return False

    def summary(self) -> str:
        return self.text
