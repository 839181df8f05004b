"""The graph in view as a PNG, an SVG or a Mermaid diagram."""

import math
import re

from PySide6.QtCore import QBuffer, QRectF, QSize
from PySide6.QtGui import QImage, QImageWriter, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator

from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.registry import included_in
from stepwire.journal.mermaid import escaped
from stepwire_studio import theme
from stepwire_studio.canvas.card_painter import title_of
from stepwire_studio.canvas.renderer import Renderer
from stepwire_studio.canvas.scene import GraphScene

_MARGIN = 32
_MOST_PIXELS, _LONGEST_SIDE = 40_000_000, 16_000


def _area(scene: GraphScene) -> QRectF:
    area = scene.bounds()
    for wire in scene.wires.values():
        area |= scene.route(wire).path.boundingRect()
    return area.adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)


def _paint(scene: GraphScene, device: QPaintDevice, area: QRectF, scale: float) -> None:
    with QPainter(device) as painter:
        painter.fillRect(0, 0, device.width(), device.height(), theme.tokens().canvas)
        painter.scale(scale, scale)
        painter.translate(-area.topLeft())
        Renderer(scene, for_export=True).draw(painter, area, min(scale, 1))


def png(scene: GraphScene) -> bytes:
    """At twice the size, or as large as is sensible."""
    area, buffer = _area(scene), QBuffer()
    width, height = area.width(), area.height()
    scale = min(2, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    image = QImage(QSize(math.ceil(width * scale), math.ceil(height * scale)), QImage.Format.Format_RGB32)
    _paint(scene, image, area, scale)
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())


def svg(scene: GraphScene) -> bytes:
    area, buffer, generator = _area(scene), QBuffer(), QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setSize(area.size().toSize())
    generator.setViewBox(QRectF(0, 0, area.width(), area.height()))
    generator.setTitle(scene.document.title)
    generator.setDescription("A Stepwire graph")
    _paint(scene, generator, area, 1)
    # A viewer without this machine's font would otherwise use one with serifs.
    return re.sub(rb'( font-family="[^"]*)"', rb'\1,Arial,sans-serif"', buffer.data().data())


def _quoted(text: str) -> str:
    return '"' + escaped(" ".join(text.split()) or " ") + '"'


def _shape(graph: GraphIndex, node: str) -> tuple[str, str]:
    """The brackets by which Mermaid draws an end, a subgraph, a decision or a plain step."""
    if graph.kind(node).role in ("start", "end"):
        return "([", "])"
    if included_in(graph.nodes[node]):
        return "[[", "]]"
    return ("(", ")") if graph.ports(node) == ("next",) else ("{", "}")


def mermaid(scene: GraphScene) -> bytes:
    graph = scene.document.graph
    names = {node: f"n{number}" for number, node in enumerate(graph.nodes)}  # An id such as `end` is a keyword there.
    lines = ["flowchart LR"]
    for node, name in names.items():
        opening, closing = _shape(graph, node)
        lines.append(f"  {name}{opening}{_quoted(title_of(scene.cards[node]))}{closing}")
    for edge, settings in graph.edges.items():
        if edge.source in names and edge.target in names:
            words = [edge.port] * (edge.port != "next") + [f"max {settings.get('max')}"] * ("max" in settings)
            arrow, label = "-.->" if edge.port == "error" else "-->", f"|{_quoted(', '.join(words))}|" * bool(words)
            lines.append(f"  {names[edge.source]} {arrow}{label} {names[edge.target]}")
    return "\n".join([*lines, ""]).encode()
