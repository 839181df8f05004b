from stepwire.graph.node import Node


class CatchNode(Node):
    """Takes over, once, when a step fails and nothing is wired to its error port."""

    label = "Catch"
    category = "Flow"
    icon = "mdi6.lifebuoy"
    card_hue = "red"
    palette_words = "error failure exception try"
    role = "catch"

    def summary(self) -> str:
        return "On any unhandled failure"
