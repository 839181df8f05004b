from collections.abc import Iterator

from stepwire.errors import Failure, Problem
from stepwire.graph.context import Context
from stepwire.graph.node import NodeGraph, Repeatable
from stepwire.graph.settings import Text, setting
from stepwire.values import Json


class PlaceholderNode(Repeatable):
    """Holds the place of a step that an import could not carry over. The graph cannot start until it is replaced."""

    label = "Placeholder"
    icon = "mdi6.puzzle-remove-outline"
    card_hue = "red"

    original: str = setting(..., "What stood here.", title="Stands for")
    advice: Text = setting("", "Why it was not carried over, and what to put in its place.", editor="text")
    settings: dict[str, Json] = setting(
        {}, "The settings of the original.", template="arguments", editor="mapping", title="Original settings"
    )
    exits: list[str] = setting([], "Its ports, if it had several.", names="port", editor="ports", advanced=True)

    async def run(self, context: Context) -> Json:
        raise Failure("tool", f"This is a placeholder for {self.original}. Replace it.")

    def problems(self, program: NodeGraph) -> Iterator[Problem]:
        is_wired_in = program.plan.number[self.id] in program.plan.reachable
        message = f"This is a placeholder for {self.original}. {self.advice}".strip()
        yield Problem("error" if is_wired_in else "warning", self.id, message, "advice")

    def summary(self) -> str:
        return f"Replace this: {self.original}"
