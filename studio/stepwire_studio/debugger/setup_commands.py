"""Setting breakpoints, watchpoints and pins."""

from PySide6.QtWidgets import QWidget

from stepwire.debug.breakpoints import Breakpoint
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.sandbox import ENVIRONMENT
from stepwire.values.updates import REMOVE, EditError
from stepwire_studio.debugger import form_dialogs
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms import Assist


def toggle_breakpoints(view: RunView, addresses: list[str]) -> None:
    """Give each node one, or if they all have one, take them away."""
    setup = view.setup
    if bare := [address for address in addresses if not setup.at_node(address)]:
        setup.breakpoints += [Breakpoint(at=address) for address in bare]
    else:
        gone = {point for address in addresses for point in setup.at_node(address)}
        setup.breakpoints = [point for point in setup.breakpoints if point not in gone]
    view.keep_setup()


def clear_breakpoints(view: RunView) -> None:
    view.setup.breakpoints = []
    view.keep_setup()


def toggle_pause_on_failure(view: RunView) -> None:
    view.setup.failures = "unhandled" if view.setup.failures == "never" else "never"
    view.keep_setup()


def replace_breakpoint(view: RunView, old: Breakpoint, new: Breakpoint | None) -> None:
    points = view.setup.breakpoints
    place = points.index(old) if old in points else len(points)
    points[place : place + 1] = [new] if new and (new == old or new not in points) else []
    view.keep_setup()


async def edit_breakpoint(parent: QWidget, view: RunView, point: Breakpoint) -> None:
    from stepwire.graph.checks.available import names_at

    *scope, name = point.at.split("/")
    graph = view.document.graph_at(scope) or view.document.graph
    node = name if name in graph.nodes and point.when != "change" else next(reversed(graph.nodes), "")
    if new := await form_dialogs.ask_breakpoint(
        parent, point, Assist(lambda: names_at(graph.data, node), ENVIRONMENT.filters)
    ):
        replace_breakpoint(view, point, new)


async def edit_node_breakpoint(view: RunView, addresses: list[str], parent: QWidget) -> None:
    await edit_breakpoint(parent, view, (view.setup.at_node(addresses[0]) or [Breakpoint(at=addresses[0])])[0])


async def add_watchpoint(parent: QWidget, view: RunView) -> None:
    await edit_breakpoint(parent, view, Breakpoint(at=view.document.address(""), when="change"))


async def toggle_pin(view: RunView, addresses: list[str], parent: QWidget) -> None:
    """Pin the result that is in view. With none, ask for one."""
    address, pins, run = addresses[0], view.setup.pins, view.run
    if address in pins:
        del pins[address]
        return view.keep_setup()
    if not kind_of((view.document.node_at(address) or {}).get("type")).has_result:
        raise EditError(f"{address} has no result to pin.")
    step = view.step if view.step and view.step.in_graph and view.address(view.step) == address else None
    if step is None and run:
        step = run.timeline.latest_of(address, run.timeline.tick_of(view.moment))
    if step and step.status == "finished":
        pins[address] = step.result
        return view.keep_setup()
    return await edit_pin(parent, view, address)


async def edit_pin(parent: QWidget, view: RunView, address: str) -> None:
    text = "Runs in the studio take this as the node's result. Headless runs and exports still run the node."
    value = await form_dialogs.ask_value(parent, f"Pin {address}", text, view.setup.pins.get(address, ""), "Pin")
    if value is not REMOVE:
        view.setup.pins[address] = value
        view.keep_setup()
