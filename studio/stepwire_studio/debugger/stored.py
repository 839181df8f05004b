"""Shows runs that were not started here, each on the graph as it was then."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from stepwire.debug.timeline import Moment
from stepwire.errors import StepwireError
from stepwire.graph.editing.changes import alike
from stepwire.graph.file import ONLY_DRAWN, Document, read_document
from stepwire.graph.program import Program
from stepwire.graph.registry import included_in
from stepwire.values.updates import EditError
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.journal.store import Journal


def journal() -> Journal:
    """Imported on first use, as the other heavy parts are: the window must not wait for them."""
    from stepwire.journal.store import default_journal

    return default_journal()


async def load(run_id: str) -> RunMirror:
    """A stored run, as far as it has got."""
    from stepwire.debug.stored_runs import follow, open_stored

    run, source = open_stored(journal(), run_id)
    await follow(run, source, to_its_end=False)
    return run


async def fuller(run: RunMirror) -> RunMirror:
    """The run as the journal has it, if that is more: a process can die between recording and reporting."""
    try:
        recorded = await load(run.id)
    except StepwireError:
        return run
    return recorded if recorded.timeline.tick >= run.timeline.tick else run


async def open_run(hub: Hub, run_id: str, step: str | None = None) -> None:
    from stepwire.debug.stored_runs import follow, open_stored

    for view in hub.views.values():
        if view.run and view.run.id == run_id and (view.run.going or view.run.status == "finished"):
            run = view.run
            _present(hub, view)
            break
    else:
        run, source = open_stored(journal(), run_id)
        await asyncio.sleep(0.001)  # Reading and showing each take much of a frame.
        (view := view_for(hub, run)).show(run)
        reading = asyncio.ensure_future(follow(run, source))
        _present(hub, view)
        try:
            while not (await asyncio.wait([reading], timeout=0.3))[0] and view.run is run:
                pass
        finally:
            reading.cancel()
        if view.run is not run:
            return
        reading.result()
    if found := run.trace.by_id.get(step or ""):
        view.go_to(Moment(found, True))
        hub.window.show_dock("step")


def _present(hub: Hub, view: RunView) -> None:
    hub.window.show_tab(view.tab)
    hub.window.show_dock("timeline")
    hub.window.show_dock("state")


def view_for(hub: Hub, run: RunMirror, bring_up: bool = True) -> RunView:
    """The view to show a run in: a free tab with the graph exactly as it ran, or else a new tab that is read only."""
    program = run.trace.program
    graph = _inlined(program)
    if run.path and not run.server and not any(_is_of(view, run) for view in hub.views.values()):
        with suppress(StepwireError):
            if run.path.is_file() and _behave_alike(read_document(run.path), program.document):
                hub.window.open(run.path)
    for view in sorted(hub.views.values(), key=lambda view: view is not hub.view):
        document = view.document
        if view.busy and view.run is not run and not run.server:
            continue
        if document.read_only:
            fits = _behave_alike(document.data, graph) and document.folder == _folder(run)
        else:
            fits = (_is_of(view, run) or run.server is not None) and not is_edited_since(view, run)
        if fits:
            if bring_up:
                hub.window.show_tab(view.tab)
            return view
    title = f"{program.name} ({run.spec.labels.get('variant', 'as run')})"
    return hub.views[hub.window.open_snapshot(graph, title, _folder(run))]


def editable_view(hub: Hub, view: RunView, run: RunMirror) -> RunView:
    """The tab of a run's graph as it is now. One whose file is gone is rerun as it was, and so is a variant."""
    if not view.document.read_only or _has_varied_nodes(run):
        return view
    if not run.path:
        raise EditError("That run came without a graph file here, so it can be looked at but not rerun.")
    tab = next((one.tab for one in hub.views.values() if _is_of(one, run) and not one.document.read_only), None)
    if tab := tab or (hub.window.open(run.path) if run.path.exists() else None):
        hub.window.show_tab(tab)
        return hub.views[tab]
    return view


def is_edited_since(view: RunView, run: RunMirror) -> bool:
    """Whether the tab's graph, or a subgraph of it, would now behave otherwise than the one that ran."""

    def agrees(program: Program, scope: tuple[str, ...]) -> bool:
        graph = view.document.graph_at(scope)
        if not graph or not _behave_alike(graph.data, program.document):
            return False
        return all(agrees(inner, (*scope, *path.split("/"))) for path, inner in program.included.items())

    return not view.document.read_only and not agrees(run.trace.program, ())


def _has_varied_nodes(run: RunMirror) -> bool:
    """Whether an evaluation ran it with other settings than its file had."""
    labels = run.spec.labels
    if run.server or "evaluation" not in labels or not journal().evaluations.listed(id=labels["evaluation"]):
        return False
    from stepwire.evaluation.stored import load_heading

    variant = load_heading(labels["evaluation"]).variants.get(labels.get("variant", ""))
    return bool(variant and variant.nodes)


def _is_of(view: RunView, run: RunMirror) -> bool:
    return run.path is not None and view.path.resolve() == run.path.resolve()


def _folder(run: RunMirror) -> Path:
    return run.path.parent if run.path and not run.server else Path.cwd()


def _behave_alike(*graphs: Document) -> bool:
    one, other = ({key: value for key, value in graph.items() if key not in ONLY_DRAWN} for graph in graphs)
    return one == other or alike(one, other)  # The first test is much quicker.


def _inlined(program: Program) -> Document:
    """The graph with its subgraphs written into it, so that none is read from a file that may have changed since."""
    if not program.included:
        return program.document
    inner = program.included
    nodes = [
        node | {found[0]: _inlined(inner[node["id"]])} if (found := included_in(node)) else node
        for node in program.document["nodes"]
    ]
    return program.document | {"nodes": nodes}
