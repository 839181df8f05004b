"""What others show on the canvas: problems, a run's progress, breakpoints and pins. None of it is in the file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal


class Status(Enum):
    NONE = auto()
    RUNNING = auto()
    PAUSED = auto()
    WAITING = auto()
    FINISHED = auto()
    FAILED = auto()
    REUSED = auto()
    SKIPPED = auto()
    NOT_REACHED = auto()


class WireState(Enum):
    NONE = auto()
    ACTIVE = auto()
    TAKEN = auto()


class NodeMark(NamedTuple):
    status: Status = Status.NONE
    visits: int = 0
    heat: float | None = None
    stream: str = ""
    note: str = ""
    """Why the node stands as it does. It is shown in place of a result."""
    warns: bool = False
    """It finished, but the note says what fell short."""
    result: str = ""
    """The beginning of its latest result."""
    spent: str = ""
    """Its time and cost, over all its visits."""
    current: bool = False
    """The step being looked at is this node's."""


class WireMark(NamedTuple):
    state: WireState = WireState.NONE
    times: int = 0


_BLANK, _IDLE = NodeMark(), WireMark()


class Marks(QObject):
    node_changed = Signal(str)
    wire_changed = Signal(str, str, str)
    all_changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.problems: Mapping[str, Sequence[tuple[str, str]]] = {}
        self.breakpoints: Mapping[str, str] = {}
        self.pins: frozenset[str] = frozenset()
        self.nodes: dict[str, NodeMark] = {}
        self.wires: dict[tuple[str, str, str], WireMark] = {}
        self.details_of: Callable[[str], str] = lambda address: ""
        """A node's whole result and more, which is worked out only for the node under the pointer."""
        self.version = 0
        """Goes up with every change that is announced."""
        self._default = _BLANK
        self.node_changed.connect(self._count)
        self.all_changed.connect(self._count)

    def _count(self) -> None:
        self.version += 1

    def get(self, address: str) -> NodeMark:
        mark = self.nodes.get(address, self._default)
        if mark.status is Status.NONE and mark is not self._default:
            return mark._replace(status=self._default.status)
        return mark

    def wire(self, source: str, port: str, target: str) -> WireMark:
        return self.wires.get((source, port, target), _IDLE)

    def update(self, address: str, **fields: Any) -> None:
        self.set_node(address, self.nodes.get(address, _BLANK)._replace(**fields))

    def set_node(self, address: str, mark: NodeMark) -> None:
        if mark != self.nodes.get(address, _BLANK):
            self.nodes[address] = mark
            self.node_changed.emit(address)

    def set_wire(self, source: str, port: str, target: str, state: WireState, count: int = 0) -> None:
        if (mark := WireMark(state, count)) != self.wire(source, port, target):
            self.wires[source, port, target] = mark
            self.wire_changed.emit(source, port, target)

    def set_default_status(self, status: Status) -> None:
        if status is not self._default.status:
            self._default = NodeMark(status)
            self.all_changed.emit()

    def clear_run(self) -> None:
        self.nodes, self.wires, self._default = {}, {}, _BLANK
        self.all_changed.emit()

    def set_problems(self, problems: Mapping[str, Sequence[tuple[str, str]]]) -> None:
        if problems != self.problems:
            self.problems = dict(problems)
            self.all_changed.emit()

    def set_breakpoints(self, breakpoints: Mapping[str, str]) -> None:
        self.breakpoints = dict(breakpoints)
        self.all_changed.emit()

    def set_pins(self, addresses: Iterable[str]) -> None:
        self.pins = frozenset(addresses)
        self.all_changed.emit()
