from stepwire.graph.node import Node


class StartNode(Node):
    """Where every run begins."""

    label = "Start"
    category = "Flow"
    icon = "mdi6.play-circle-outline"
    palette_words = "input trigger begin"
    card_hue = "green"
    role = "start"
