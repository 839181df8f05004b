from typing import Any, ClassVar

from stepwire.graph.context import Context
from stepwire.graph.node import Repeatable
from stepwire.graph.settings import setting
from stepwire.values import Json, brief


class SetNode(Repeatable):
    """Works out a value from the state and writes it."""

    label = "Set"
    category = "Data"
    icon = "mdi6.variable"
    starter: ClassVar[dict[str, Any]] = {"value": ""}

    value: Json = setting(..., "Any value; its texts are templates.", template="value")

    async def run(self, context: Context) -> Json:
        return context.render(self.value)

    def summary(self) -> str:
        return f"{self.result_key()} = {self.value if isinstance(self.value, str) else brief(self.value)}"
