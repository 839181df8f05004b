"""Setting breakpoints, watchpoints and pins, and taking back consents."""

from PySide6.QtWidgets import QWidget

from stepwire.debug.breakpoints import Breakpoint
from stepwire.debug.consent import Consent
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import ONLY_DESCRIPTIVE
from stepwire.graph.templates import ENVIRONMENT
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError
from stepwire_studio import dialogs
from stepwire_studio.debugger import form_dialogs, wording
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


def revoke(view: RunView, consents: list[Consent]) -> None:
    view.setup.consents = [one for one in view.setup.consents if one not in consents]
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


async def add_watchpoint(parent: QWidget, view: RunView) -> None:
    await edit_breakpoint(parent, view, Breakpoint(at=view.document.address(""), when="change"))


async def toggle_pin(parent: QWidget, view: RunView, address: str) -> None:
    """Pin the result that is in view. With none, ask for one."""
    pins = view.setup.pins
    if address in pins:
        del pins[address]
        return view.keep_setup()
    if not kind_of((view.document.node_at(address) or {}).get("type")).has_result:
        raise EditError(f"{address} has no result to pin.")
    step = view.step if view.step and view.step.in_graph and view.address(view.step) == address else None
    step = step or view.latest_step_of(address)
    if step and step.status == "finished":
        return _pin(view, address, step.result)
    return await edit_pin(parent, view, address)


async def edit_pin(parent: QWidget, view: RunView, address: str) -> None:
    text = "Runs in the studio take this as the node's result. Headless runs and exports still run the node."
    value = await form_dialogs.ask_value(parent, f"Pin {address}", text, view.setup.pins.get(address, ""), "Pin")
    if value is not REMOVE:
        _pin(view, address, value)


async def confirmed_pins(parent: QWidget, view: RunView) -> dict[str, Json] | None:
    """The pins for a run that is about to start, or None if the user cancels it.

    A pin is easily forgotten, and what follows it acts for real. So the user is asked about a pin from an earlier
    session, and about one whose node has been edited or replaced since.
    """
    pins = {address: value for address, value in view.setup.pins.items() if view.document.node_at(address)}
    doubtful = [address for address in pins if view.pinned_as.get(address) != _settings(view, address)]
    if not doubtful:
        return pins
    text = (
        "These nodes were pinned in an earlier session, or have been edited since. "
        "A pinned node does not run, and the graph goes on with the result shown."
    )
    results = [f"{address}\t{wording.one_line(pins[address])}" for address in doubtful]
    keep, unpin = "Use Pinned Results", "Unpin and Run"
    answer = await dialogs.ask(parent, "Use the pinned results?", text, ["Cancel", unpin, keep], results)
    if answer not in (keep, unpin):
        return None
    for address in doubtful:
        if answer == keep:
            view.pinned_as[address] = _settings(view, address)
        else:
            del pins[address], view.setup.pins[address]
    view.keep_setup()
    return pins


def _pin(view: RunView, address: str, result: Json) -> None:
    view.setup.pins[address], view.pinned_as[address] = result, _settings(view, address)
    view.keep_setup()


def _settings(view: RunView, address: str) -> dict[str, Json]:
    node = view.document.node_at(address) or {}
    return {name: value for name, value in node.items() if name not in ("id", *ONLY_DESCRIPTIVE)}
