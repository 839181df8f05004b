from stepwire.graph.context import Context
from stepwire.graph.node import Needs, Node, needs_setting
from stepwire.graph.settings import inserting, setting
from stepwire.values import Json


class EndNode(Node):
    """Ends a branch and gives the run's outputs."""

    label = "End"
    category = "Flow"
    icon = "mdi6.flag-checkered"
    card_hue = "green"
    palette_words = "output result answer finish return respond response"
    palette_order = 60
    role = "end"
    result_setting = "outputs"

    outputs: dict[str, Json] = setting({}, "The run's outputs, by name.", template="value", editor="mapping")
    needs: Needs = needs_setting("any")

    async def run(self, context: Context) -> Json:
        return context.render(self.outputs)

    def ports(self) -> tuple[str, ...]:
        return ()

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"outputs": {"result": inserting(key)}}

    def summary(self) -> str:
        return ", ".join(self.outputs)
