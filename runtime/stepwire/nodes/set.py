from typing import ClassVar

from stepwire.graph.context import Context
from stepwire.graph.node import Repeatable
from stepwire.graph.settings import inserting, setting
from stepwire.values import Json, brief


class SetNode(Repeatable):
    """Works out a value from the state and writes it."""

    label = "Set"
    category = "Data"
    icon = "mdi6.variable"
    palette_words = "variable assign assigner template transform edit fields value text format constant"
    result_setting = "value"
    passes_reply_on = True
    starter: ClassVar[dict[str, Json]] = {"value": ""}

    value: Json = setting(..., "Any value; its texts are templates.", template="value")

    async def run(self, context: Context) -> Json:
        return context.render(self.value)

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"value": inserting(key)}

    def summary(self) -> str:
        return f"{self.result_key()} = {self.value if isinstance(self.value, str) else brief(self.value)}"
