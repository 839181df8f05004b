"""The tools. Each gives a short text, or raises an error that says what to do instead."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from stepwire.authoring import guide, listing, reports, trials
from stepwire.authoring.workspace import Workspace, stray_message
from stepwire.debug.faults import Fault
from stepwire.errors import GraphError, Problem, StepwireError, UsageError
from stepwire.graph import checks
from stepwire.graph.editing import edits
from stepwire.graph.editing.changes import changes
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.nesting import descend, embedded
from stepwire.graph.editing.patching import Patch, patched, renames_in
from stepwire.graph.editing.powers import powers
from stepwire.graph.editing.renames import Rename
from stepwire.graph.file import Document
from stepwire.graph.model import Edge
from stepwire.graph.registry import type_names
from stepwire.journal.report import stored_trace
from stepwire.services.tools.builtin import BUILT_IN
from stepwire.values import digest
from stepwire.values.updates import EditError

Tool = Callable[..., Awaitable[str]]
NAMES = ("describe", "read", "edit", "check", "run", "trace", "rerun", "evaluate")
ONLY_READ = ("describe", "read", "check", "trace")


class Toolbox:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.last_trial: trials.Trial | None = None
        self.renames: list[Rename] = []
        self._turn = asyncio.Lock()

    def tools(self) -> dict[str, Tool]:
        return {name: self._as_tool(getattr(self, name)) for name in NAMES}

    def _as_tool(self, method: Tool) -> Tool:
        shown = self.workspace.for_model

        @wraps(method)
        async def tool(**arguments: Any) -> str:
            try:
                async with self._turn:  # A model may send an edit and a run together, and means them in that order.
                    return shown(await method(**arguments))
            except GraphError as error:
                raise UsageError(shown(reports.problems_text(error.problems))) from None
            except (StepwireError, OSError) as error:
                raise UsageError(shown(str(error))) from None

        tool.idempotent = method.__name__ in ONLY_READ  # type: ignore[attr-defined]
        return tool

    async def describe(self, names: list[str] | None = None) -> str:
        """Learn how graphs work. With no names: the rules, an example, and every node type and built-in tool in brief.

        Args:
            names: What to describe in full: node types (llm), built-in tools (read_csv), Python tools (shop.refund) or
                their file (shop.py), "shared" for the settings that nodes share, "settings" for the graph's own.
        """
        if not names:
            return guide.overview()
        known = {*type_names(), *BUILT_IN, *guide.OTHER_TOPICS}
        found = {name: None if name in known else listing.python_topic(self.workspace, name) for name in names[:30]}
        return "\n\n".join(text or guide.topic(name) for name, text in found.items())

    async def read(self, path: str = "", nodes: list[str] | None = None) -> str:
        """Read a graph, with its problems, or the beginning of a text file. With no path: list files, tools and runs.

        Args:
            path: A file, relative to the folder.
            nodes: Of a large graph, only these nodes and their wires.
        """
        workspace = self.workspace
        if not path or workspace.root == Path(workspace.root, path):
            return listing.folder_text(workspace)
        is_data = Path(path).suffix and workspace.has(file := workspace.locate(path)) and not workspace.is_graph(file)
        if is_data:
            return listing.beginning_of(workspace.data_file(path))
        graph = workspace.read(file := workspace.graph_path(path))
        return f"{reports.graph_text(graph, nodes)}\n{self._checked(graph, file)}"

    async def edit(
        self,
        graph: str = "",
        nodes: list[dict[str, Any]] | None = None,
        wires: list[Edge] | None = None,
        settings: dict[str, Any] | None = None,
        remove_nodes: list[str] | None = None,
        remove_wires: list[Edge] | None = None,
        rename: dict[str, str] | None = None,
        inside: str = "",
    ) -> str:
        """Make or change a graph, and check it. All the edits are made, or none. New nodes are laid out for you.

        Renames come first, then removals, then nodes, settings and wires.

        Args:
            graph: Its file. One that does not exist is made, with a node "start".
            nodes: New nodes, each with id, type and settings. For a node that exists, give its id and only the settings
                to change: each replaces the old value whole, and null removes one.
            wires: Wires to add, each with from, to, and port unless that is "next". Give one again to change its max.
            settings: The graph's own, such as name, state, tools, access or chat. Only the entries that you give
                change, as in {"state": {"topic": {"type": "string", "input": true}}}. Null removes one.
            remove_nodes: Ids. Their wires go too.
            remove_wires: Each with from, to and port.
            rename: New names for nodes or state keys, by old name. Wires and templates follow.
            inside: To edit an inline subgraph, the id of its node, or a path such as outer/inner.
        """
        workspace = self.workspace
        path = workspace.graph_path(graph)
        is_new = not workspace.has(path)
        before = edits.new_graph() if is_new else workspace.read(path)
        scope = inside.split("/") if inside else []
        levels = descend(before, path.parent, scope)
        if len(levels) <= len(scope) or levels[-1].file:
            raise UsageError(f"'{inside}' is not an inline subgraph. For one in a file, give that file as the graph.")
        patch = Patch(rename or {}, remove_wires or (), remove_nodes or (), nodes or (), settings or {}, wires or ())
        try:
            inner = patched(levels[-1].graph, patch)
            after = embedded(levels, scope, inner)
            if stray := set(workspace.stray_paths(after, path)).difference(workspace.stray_paths(before, path)):
                raise EditError(stray_message(sorted(stray)))
        except EditError as error:
            missing = f" {workspace.name_of(path)} does not exist yet." if is_new else ""
            raise UsageError(f"{error}\nNothing was changed.{missing} Send the whole edit again, mended.") from None
        if is_new or after is not before:
            workspace.write(path, after, before)
            self.renames += renames_in(levels[-1].graph, patch, scope)
        done = reports.changes_text(changes(levels[-1].graph, GraphIndex(inner)))
        lines = [f"{'Made ' if is_new else ''}{workspace.name_of(path)}: {done}", self._checked(after, path)]
        if gained := [one.description for one in powers(after, path.parent) if one not in powers(before, path.parent)]:
            lines.append(f"Tell the user that it can now: {'; '.join(gained)}.")
        return "\n".join(lines)

    async def check(self, graph: str = "") -> str:
        """Find a graph's errors and warnings without running it. Read and edit do this too.

        Args:
            graph: Its file.
        """
        path = self.workspace.graph_path(graph)
        document = self.workspace.read(path)
        # The version keeps equal findings about different graphs from looking like a model that repeats itself.
        return f"{self.workspace.name_of(path)}, version {digest(document)[:6]}. {self._checked(document, path)}"

    async def run(
        self,
        graph: str = "",
        inputs: dict[str, Any] | None = None,
        mocks: dict[str, Any] | None = None,
        answers: dict[str, Any] | None = None,
        faults: dict[str, Fault] | None = None,
        conversation: str | None = None,
    ) -> str:
        """Run a graph, and see its steps and outputs. Calls that may change things are refused, so mock those.

        A model that is not mocked is really called. Memory and conversations are kept apart from the user's own.

        Args:
            graph: Its file.
            inputs: By name. For a file, its path.
            mocks: Results to give without running a node, by its id. Also by step (draft#2), item (each#1[0]), node in
                a subgraph (outer/inner) or an agent's tool (agent/shop.refund). Mock a condition with a port's name.
            answers: What people say, by node or step. An agent's approvals go by its id, with "yes" or "no".
            faults: To try what happens when a call goes wrong, by node. With "fallback", its first tool or model fails.
            conversation: Runs that give the same name are turns of one conversation.
        """
        setup = trials.Setup(inputs or {}, mocks or {}, answers or {}, faults or {})
        self.last_trial = await trials.run_trial(self.workspace, self.workspace.graph_path(graph), setup, conversation)
        return reports.trial_text(self.last_trial)

    async def trace(self, run: str = "last", step: str = "") -> str:
        """See a run's steps, or all about one step: what it read, its cases, its calls and what it wrote.

        Args:
            run: A run's id, or "last".
            step: A step, such as draft#2, or a node.
        """
        stored = self.workspace.open_run(run)
        trace = stored_trace(stored)
        if step:
            return reports.step_text(trace, step)
        graph = self.workspace.name_of(self.workspace.graph_of(stored.journal.summary(stored.id)))
        return f"Graph: {graph}\n{reports.trace_text(stored.id, stored.spec.inputs, trace)}"

    async def rerun(
        self,
        run: str = "last",
        inputs: dict[str, Any] | None = None,
        mocks: dict[str, Any] | None = None,
        answers: dict[str, Any] | None = None,
        from_step: str | None = None,
    ) -> str:
        """Run an earlier run's inputs on its graph as that is now. This is the way to try a fix.

        Each unchanged call to a model, tool or person gets its recorded answer, and is not made again.

        Args:
            run: A run's id, or "last".
            inputs: Those to change or add.
            mocks: As for run, added to the earlier run's. To drop all of those, give {}.
            answers: As for run, added to the earlier run's.
            from_step: A step or node from which on nothing is reused.
        """
        old = self.workspace.open_run(run)
        path = self.workspace.graph_of(old.journal.summary(old.id))
        kept = trials.setup_of(old, self.workspace.program(path))
        mocks = {} if mocks == {} else {**kept.mocks, **(mocks or {})}
        setup = trials.Setup(inputs or {}, mocks, {**kept.answers, **(answers or {})}, kept.faults)
        self.last_trial = await trials.rerun_trial(self.workspace, path, old, setup, from_step)
        return reports.trial_text(self.last_trial)

    async def evaluate(
        self, file: str = "", graph: str = "", settings: dict[str, Any] | None = None, limit: PositiveInt = 100
    ) -> str:
        """Score a graph on many cases, or compare variants of it. It lists failed cases, whose runs you can trace.

        Calls that are unchanged since an earlier evaluation are not made again.

        Args:
            file: An evaluation file, NAME.eval.json, if there is one.
            graph: Without such a file, the graph's.
            settings: Keys of an evaluation file, in place of its own, for this call only. Describe "evaluation" for
                all. For example {"cases": [{"text": "hi", "expected": "greeting"}], "scores": {"right": {"that":
                "outputs.label == case.expected"}}, "mocks": {"pay": "ok"}}. Cases may also be a table's path.
            limit: The most cases to run.
        """
        from stepwire.authoring.evaluating import evaluate

        return await evaluate(self.workspace, file, graph, settings or {}, limit)

    def problems(self, graph: Document, path: Path) -> list[Problem]:
        if stray := self.workspace.stray_paths(graph, path):
            return [Problem("error", None, stray_message(stray))]
        return checks.check(graph, path)

    def _checked(self, graph: Document, path: Path) -> str:
        return reports.problems_text(self.problems(graph, path))
