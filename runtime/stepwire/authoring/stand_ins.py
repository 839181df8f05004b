"""What takes the place of calls in a trial: injected faults, and the mocks of agents' tools.

Any other mock replaces a whole step. For an agent's tool, that would skip the approval which a trial should show.
"""

from collections.abc import Callable, Mapping

from stepwire.debug.faults import Fault, Faulty, is_replaced
from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event, node_path
from stepwire.engine.outside import Outside
from stepwire.graph.program import Program
from stepwire.services.tools.tool import allowed
from stepwire.values import Json, digest
from stepwire.values.requests import CallKind


def is_agents_tool(program: Program, name: str) -> bool:
    """Whether a path or a step's id names the call of a tool by an agent. A graph as a tool is not a call."""
    stop = program.trail(path := node_path(name))[-1]
    tool = path.removeprefix(f"{stop.path}/")
    is_offered = stop.node is not None and stop.node.is_agent() and allowed(tool, stop.node.names_of("tool"))
    return is_offered and tool not in stop.program.graph_tools


class StandIns(Faulty):
    """A call that is replaced asks for no consent, since a resume would take that for the real call."""

    def __init__(self, outside: Outside, faults: Mapping[str, Fault], tool_mocks: Mapping[str, Json]) -> None:
        super().__init__(outside, faults, example=lambda _: None)
        self._tool_mocks = tool_mocks

    def prepare(self, call: Call) -> None:
        if name := self._mock_for(call):
            call.idempotent, call.version = True, digest(["mock", self._tool_mocks[name]])
            return
        super().prepare(call)
        if is_replaced(self._faults, call.step):
            call.idempotent = True

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        if name := self._mock_for(call):
            return Answer(self._tool_mocks[name], notes={"mocked": True})
        return await super().perform(call, emit)

    def _mock_for(self, call: Call) -> str | None:
        names = (call.step, node_path(call.step)) if call.kind == CallKind.TOOL else ()
        return next((name for name in names if name in self._tool_mocks), None)
