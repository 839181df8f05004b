"""Paints one card, with its top left corner at the painter's origin."""

from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from stepwire.graph import join_wording
from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH, HEADER_MIDDLE
from stepwire.graph.editing.node_kinds import parsed, summary_of
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.canvas.marks import NodeMark, Status
from stepwire_studio.canvas.scene import BREAKPOINT_AT, GraphScene, Hit
from stepwire_studio.canvas.shapes import Card

RADIUS = 10
_PORT_RADIUS = 4.5
_BODY_WIDTH = CARD_WIDTH - 24
_TITLE_WIDTH = CARD_WIDTH - 48 - 10
_REPORT, _REPORT_FROM_AFAR = QRectF(6, 43, CARD_WIDTH - 12, 36), QRectF(6, 51, CARD_WIDTH - 12, 27)
_SPINNER = tuple(f"circle-slice-{number}" for number in range(1, 9))


class Look(NamedTuple):
    word: str
    icon: str
    color: str
    urgent: bool


STATUS_LOOKS = {
    Status.RUNNING: Look("Running", _SPINNER[2], "info", True),
    Status.PAUSED: Look("Paused", "pause", "warning", True),
    Status.WAITING: Look("Waiting", "timer-sand", "orange", False),
    Status.FINISHED: Look("Done", "check-bold", "success", False),
    Status.FAILED: Look("Failed", "close-thick", "danger", True),
    Status.REUSED: Look("Reused", "history", "teal", False),
    Status.SKIPPED: Look("Skipped", "debug-step-over", "muted", False),
}


WARNED = Look("Warning", "alert", "warning", False)


def look_of(mark: NodeMark) -> Look | None:
    return WARNED if mark.warns and mark.status in (Status.FINISHED, Status.REUSED) else STATUS_LOOKS.get(mark.status)


class Face(NamedTuple):
    """What a card says besides its node's own settings."""

    report: str = ""
    """From a run. It stands in a box in place of the node's summary."""
    color: str = ""
    """Of that box."""
    is_streaming: bool = False
    spent: str = ""
    summary: str = ""
    """In place of the node's own."""


_PLAIN = Face()


class Lines(NamedTuple):
    title: str
    subtitle: str
    body: list[str]
    ports: list[tuple[str, QPointF, str]]


def title_of(card: Card) -> str:
    return str(card.node.get("title") or card.node.get("id") or "(no id)")


def _lines(card: Card) -> Lines:
    if card.text is None:
        parts = [card.kind.label, *([card.id] if card.node.get("title") else [])]
        parts += ["with tools"] if (node := parsed(card.node)) and node.is_agent() and node.names_of("tool") else []
        parts += ["for each"] if card.node.get("for_each") is not None else []
        ports = []
        for port, offset in card.offsets.items():
            if port != "next":
                label = text.one_line(f"{port} (no such port)" if card.is_vanished(port) else port, _BODY_WIDTH, 12)
                at = QPointF(CARD_WIDTH - 13 - text.metrics(12).horizontalAdvance(label), offset + 4)
                ports.append((label, at, _port_color(card, port) or "text"))
        card.text = Lines(
            text.one_line(title_of(card), _TITLE_WIDTH, 14, True),
            text.one_line(" · ".join(parts), _TITLE_WIDTH, 11),
            text.two_lines(summary_of(card.node), _BODY_WIDTH, 12),
            ports,
        )
    lines: Lines = card.text
    return lines


def _port_color(card: Card, port: str) -> str:
    return "danger" if port == "error" or card.is_vanished(port) else "warning" if port == "limit" else ""


def _outline(card: Card) -> QRectF:
    return QRectF(0, 0, CARD_WIDTH, card.bottom - card.top)


def _draw_port(painter: QPainter, at: QPointF, color: QColor, filled: bool, radius: float = _PORT_RADIUS) -> None:
    painter.setPen(QPen(color, 1.5))
    painter.setBrush(color if filled else theme.tokens().card)
    painter.drawEllipse(at, radius, radius)


def draw_chassis(painter: QPainter, card: Card, detailed: bool, selected: bool, box: str) -> None:
    """All that cards of one type and shape have in common. `box` is the colour behind a report, if there is one."""
    tokens, outline, color = theme.tokens(), _outline(card), theme.hue(card.kind.hue)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(8, 12, 30, 26 if tokens.dark else 6))
    for spread in (4, 2.5, 1):
        shadow = outline.adjusted(-spread, 2 - spread, spread, 2 + spread)
        painter.drawRoundedRect(shadow, RADIUS + spread, RADIUS + spread)
    dashes = Qt.PenStyle.SolidLine if card.kind.known else Qt.PenStyle.DashLine
    painter.setPen(QPen(tokens.outline if card.kind.known else tokens.danger, 1, dashes))
    painter.setBrush(tokens.card)
    painter.drawRoundedRect(outline.adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS)
    if outline.height() > CARD_HEIGHT:
        painter.setPen(QPen(tokens.hover if tokens.dark else tokens.border, 1))
        painter.drawLine(QLineF(1.5, CARD_HEIGHT + 0.5, CARD_WIDTH - 1.5, CARD_HEIGHT + 0.5))
    tile = QRectF(12, 10, 28, 28) if detailed else QRectF(11, 9 if box else 23, 38, 38)
    widgets.draw_tile(painter, card.kind.icon, tile, color)
    if box:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint(theme.named(box), 0.14 if tokens.dark else 0.09))
        painter.drawRoundedRect(_REPORT if detailed else _REPORT_FROM_AFAR, 6, 6)
    if selected:
        _ring(painter, card, QPen(tokens.accent, 2))
    _draw_ports(painter, card)


def draw_empty_dot(painter: QPainter, radius: float, color: QColor, fill: float) -> None:
    """Where a breakpoint would be."""
    painter.setPen(QPen(color, 1))
    for layer in (theme.tokens().card, theme.tint(color, fill)):
        painter.setBrush(layer)
        painter.drawEllipse(BREAKPOINT_AT, radius, radius)


def _draw_from_afar(painter: QPainter, card: Card, face: Face) -> None:
    """Only the names of a card and its ports can be read, and a few words of a report."""
    painter.setFont(text.font(20, True))
    painter.setPen(theme.tokens().text)
    if face.report:
        painter.drawText(56, 36, text.one_line(title_of(card), CARD_WIDTH - 64, 20, True))
        _draw_report(painter, face, _REPORT_FROM_AFAR, 17)
    else:
        if card.large_title is None:
            card.large_title = text.two_lines(title_of(card), CARD_WIDTH - 64, 20, True)
        for number, line in enumerate(card.large_title):
            painter.drawText(56, 61 - 12 * len(card.large_title) + 24 * number, line)
    for port, offset in card.offsets.items():
        if port != "next":
            painter.setFont(text.font(17))
            painter.setPen(theme.named(_port_color(card, port) or "muted"))
            label = text.one_line(port, _BODY_WIDTH, 17)
            painter.drawText(QPointF(CARD_WIDTH - 13 - text.metrics(17).horizontalAdvance(label), offset + 6), label)


def face_of(card: Card, mark: NodeMark, start_summary: str) -> Face:
    if mark.stream:
        return Face(mark.stream, "info", True, mark.spent)
    if mark.note:
        color = look.color if (look := look_of(mark)) else "slate"
        return Face(mark.note, color, spent=mark.spent)
    if mark.result or mark.spent:
        return Face(mark.result, "success" if mark.result else "", spent=mark.spent)
    return Face(summary=start_summary) if start_summary and card.kind.role == "start" else _PLAIN


def _draw_report(painter: QPainter, face: Face, box: QRectF, size: int) -> None:
    """Text that is streaming in shows its end, and any other its beginning."""
    rows = int(box.height() // (size + 3))
    painter.setPen(theme.tokens().text)
    painter.setFont(text.font(size))
    for number, line in enumerate(text.in_rows(face.report, _BODY_WIDTH, size, rows, from_end=face.is_streaming)):
        painter.drawText(QPointF(12, box.top() + 1.5 + size + (size + 3) * number), line)


@lru_cache(maxsize=1024)
def _with_spent(subtitle: str, spent: str) -> str:
    both = f"{subtitle} · {spent}"
    return both if text.metrics(11).horizontalAdvance(both) <= _TITLE_WIDTH else text.one_line(spent, _TITLE_WIDTH, 11)


def draw_text(painter: QPainter, card: Card, detailed: bool, face: Face) -> None:
    if not detailed:
        return _draw_from_afar(painter, card, face)
    tokens, lines = theme.tokens(), _lines(card)
    painter.setFont(text.font(14, True))
    painter.setPen(tokens.text)
    painter.drawText(48, 22, lines.title)
    painter.setFont(text.font(11))
    painter.setPen(tokens.muted)
    painter.drawText(48, 37, _with_spent(lines.subtitle, face.spent) if face.spent else lines.subtitle)
    painter.setFont(text.font(12))
    if face.report:
        _draw_report(painter, face, _REPORT, 13)
    else:
        for number, line in enumerate(text.two_lines(face.summary, _BODY_WIDTH, 12) if face.summary else lines.body):
            painter.drawText(12, 58 + 16 * number, line)
    for label, at, color in lines.ports:
        painter.setPen(theme.named(color))
        painter.drawText(at, label)


def draw_join_rule(painter: QPainter, needs: str) -> None:
    """On a card's lower edge, whose left end is the painter's origin."""
    text.draw_pill(painter, QPointF(12, 5), join_wording.rule(needs), theme.tokens().muted, "call-merge", False)


def status_words(mark: NodeMark) -> str:
    """The status is that of the latest visit, which the earlier ones need not share."""
    word = look.word if (look := look_of(mark)) else ""
    if mark.visits <= 1:
        return word
    counts = mark.status is Status.FINISHED or not word
    return " · ".join(filter(None, [word, f"{mark.visits:,} visits" if counts else f"visit {mark.visits:,}"]))


def _ring(painter: QPainter, card: Card, pen: QPen, spread: float = 0) -> None:
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(_outline(card).adjusted(-spread, -spread, spread, spread), RADIUS + spread, RADIUS + spread)


def draw_state(painter: QPainter, card: Card, mark: NodeMark, selected: bool, detailed: bool, phase: int) -> None:
    """What a run has done here."""
    is_plainly_done = mark.status is Status.FINISHED and mark.visits == 1 and not (mark.warns or mark.current)
    if not detailed and is_plainly_done and mark.result and mark.heat is None:
        return  # From afar its result says so, and the labels of the other cards stand out.
    tokens, look = theme.tokens(), look_of(mark)
    if mark.heat is not None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint(theme.hue("orange"), 0.04 + 0.36 * min(max(mark.heat, 0), 1)))
        painter.drawRoundedRect(_outline(card), RADIUS, RADIUS)
    if mark.status in (Status.NOT_REACHED, Status.SKIPPED):
        painter.setPen(QPen(tokens.accent, 2) if selected else QPen(tokens.faint, 1, Qt.PenStyle.DashLine))
        painter.setBrush(theme.tint(tokens.canvas, 0.2 if mark.note else 0.55))
        painter.drawRoundedRect(_outline(card), RADIUS, RADIUS)
    if mark.current:
        _ring(painter, card, QPen(theme.tint(tokens.accent, 0.3), 8), 5)
        _ring(painter, card, QPen(tokens.accent, 1.5), 9)
        _draw_ports(painter, card)
    if look and look.urgent:
        _ring(painter, card, QPen(theme.tint(theme.named(look.color), 0.2), 6), 3)
        _ring(painter, card, QPen(theme.named(look.color), 2))
        if selected:
            _ring(painter, card, QPen(tokens.accent, 2), 5)
        _draw_ports(painter, card)
    if look or mark.visits > 1:
        look = look or Look("", "repeat", "muted", False)
        word = status_words(mark)
        icon = _SPINNER[phase % len(_SPINNER)] if mark.status is Status.RUNNING else look.icon
        painter.save()
        painter.translate(CARD_WIDTH - 16, -2 if detailed else -4)
        painter.scale(size := 1 if detailed else 1.5, size)
        at = QPointF(-text.pill_width(word, icon), 0)
        text.draw_pill(painter, at, word, theme.named(look.color), icon, look.urgent)
        painter.restore()


def _draw_ports(painter: QPainter, card: Card) -> None:
    if card.kind.has_input:
        _draw_port(painter, QPointF(0, HEADER_MIDDLE), theme.tokens().wire, False, 3.5)
    for port, offset in card.offsets.items():
        color = theme.named(_port_color(card, port) or card.kind.hue)
        _draw_port(painter, QPointF(CARD_WIDTH, offset), color, False)


def draw_badges(painter: QPainter, address: str, scene: GraphScene) -> None:
    tokens, marks = theme.tokens(), scene.marks
    if problems := marks.problems.get(address):
        error = any(severity == "error" for severity, _ in problems)
        icon, color = ("alert-circle", tokens.danger) if error else ("alert", tokens.warning)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tokens.canvas)
        painter.drawEllipse(QPointF(CARD_WIDTH - 2, 1), 11, 11)
        theme.draw_glyph(painter, icon, QRectF(CARD_WIDTH - 12, -9, 20, 20), color)
    if address in marks.pins:
        text.draw_pill(painter, QPointF(14, -2), "Pinned", theme.hue("violet"), "pin", True)
    if style := marks.breakpoints.get(address):
        painter.setPen(QPen(tokens.canvas, 2))
        painter.setBrush(tokens.canvas if style == "disabled" else tokens.danger)
        painter.drawEllipse(BREAKPOINT_AT, 8, 8)
        if icon_name := {"conditional": "help", "log": "text-short", "disabled": "circle-off-outline"}.get(style):
            size, ink = (14, tokens.danger) if style == "disabled" else (10, tokens.card)
            square = QRectF(0, 0, size, size)
            square.moveCenter(BREAKPOINT_AT)
            theme.draw_glyph(painter, icon_name, square, ink)


def draw_handles(painter: QPainter, card: Card, hover: Hit, has_breakpoint: bool, editable: bool) -> None:
    """What appears under the pointer: the breakpoint's dot, the spare ports, and the port about to be grabbed."""
    tokens = theme.tokens()
    if not has_breakpoint:
        draw_empty_dot(painter, 6, tokens.danger, 0.6 if hover.part == "breakpoint" else 0.18)
    if not editable:
        return
    painter.setFont(text.font(10))
    for port, offset in card.spare_ports().items():
        _draw_port(painter, QPointF(CARD_WIDTH, offset), theme.named(_port_color(card, port)), False, 3.5)
        painter.drawText(CARD_WIDTH + 10, offset + 3, port)
    if hover.part in ("input", "output"):
        at = card.input_point() if hover.part == "input" else card.output_point(hover.port)
        _draw_port(painter, at - card.rect.topLeft(), tokens.accent, True, 5.5)
