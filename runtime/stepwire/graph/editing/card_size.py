"""The size of a card, which layout and the canvas must agree on. It depends on a node's ports alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]

GRID = 20
CARD_WIDTH = 200
CARD_HEIGHT = 84
HEADER_MIDDLE = 24
PORT_ROW = 22
COLUMN = 260
ROW_GAP = 56
FRAME_TITLE = 34


@lru_cache(maxsize=256)
def port_offsets(ports: tuple[str, ...]) -> dict[str, int]:
    """How far below the card's top each port is. `next` is level with the input; named ports get a row each."""
    named = (port for port in ports if port != "next")
    offsets = {port: CARD_HEIGHT + 3 + PORT_ROW // 2 + PORT_ROW * row for row, port in enumerate(named)}
    return {port: offsets.get(port, HEADER_MIDDLE) for port in ports}


def card_height(ports: Sequence[str]) -> int:
    rows = len(ports) - ("next" in ports)
    return CARD_HEIGHT + (rows and rows * PORT_ROW + 6)


def snapped(value: float) -> int:
    return round(value / GRID) * GRID
