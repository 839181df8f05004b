"""Stands between a model's runs and the outside, and refuses each call that the user has not allowed.

The graph's own word counts for nothing, since the model may have written it. So `idempotent` on a node is ignored, and
`access` and `secrets` open nothing by themselves. With no permission at all, a run can still:
- call models, run sandboxed code, and read files in the folder;
- call a Python tool in the folder that declares itself idempotent, if its code is older than the workspace;
- use memory, conversations and the cache, which are kept apart from the user's own.

A call that may not be made is prepared as a side effect, so the run asks for consent, which is refused. A refusal is
thus never recorded as the tool's own answer, which a later run could reuse. Reusing an answer needs no permission.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import cast

from stepwire.authoring.workspace import Workspace
from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event
from stepwire.errors import Abort, Failure
from stepwire.evaluation.results import NEEDS_A_MOCK
from stepwire.files import Holder
from stepwire.graph.file import source_path
from stepwire.graph.program import Program
from stepwire.graph.validation import SECRET
from stepwire.home import data_folder
from stepwire.services.dispatch import Services
from stepwire.services.models.catalog import EMBEDDED_MODELS
from stepwire.services.store import Store
from stepwire.services.store.sqlite import Sqlite
from stepwire.services.tools.builtin import BUILT_IN, NEEDS
from stepwire.services.tools.catalog import known_tools
from stepwire.services.tools.fallbacks import tool_names
from stepwire.services.tools.service import ToolService
from stepwire.services.tools.sources import Sources
from stepwire.services.tools.tool import allowed
from stepwire.settings import LOCAL, default_model
from stepwire.values import digest
from stepwire.values.requests import CallKind, DescribeRequest, ModelChoice


class Guard(Services):
    def __init__(
        self, workspace: Workspace, model: str | None = None, scores: Collection[tuple[Path, str]] = ()
    ) -> None:
        """`scores` are the files and functions that the user's evaluation names. They count as idempotent."""
        super().__init__(model)
        self._scores = scores
        self._workspace, self._may = workspace, workspace.permissions
        self.objections: dict[str, str] = {}
        """By step, to the call that it last prepared."""
        self.refused: dict[str, str] = {}
        """By step, why its call was not made."""

    @cached_property
    def store(self) -> Store:
        return _store_at(data_folder() / "trials" / f"{digest(str(self._workspace.root))}.db")

    def prepare(self, call: Call) -> None:
        super().prepare(call)
        self.objections[call.step] = objection = self._objection(call)
        if objection and call.kind != CallKind.DESCRIBE:
            call.idempotent = False

    def consents_to(self, step: str) -> bool:
        """The answer to a run that asks before a step's side effect."""
        if objection := self.objections.get(step, ""):
            self.refused[step] = objection
        return not objection

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        if objection := self._objection(call):
            self.refused[call.step] = objection
            if call.step and call.kind != CallKind.DESCRIBE:  # A score's call has no step, nor a run to end.
                raise Abort(NEEDS_A_MOCK, objection)
            return Answer(None, {"kind": "tool", "message": objection})
        if call.kind == CallKind.DESCRIBE:
            return await self._describe(call, emit)
        return await super().perform(call, emit)

    def _objection(self, call: Call) -> str:
        """Why the call may not be made, or nothing."""
        program = call.program
        if call.kind == CallKind.DESCRIBE:
            servers = [name for name in _sources_of(program, call.request["tools"]) if program.tools[name].mcp]
            return next(filter(None, (self._to_source(program, name) for name in servers)), "")
        if call.kind == CallKind.MODEL:
            return self._to_models(call.request)
        if call.kind != CallKind.TOOL:
            is_harmless = call.idempotent or call.kind == CallKind.MEMORY
            return "" if is_harmless else self._unless("effects", f"{call.kind} may change things.")
        names = tool_names(call.request)
        objections = [
            "" if self._only_reads(call) else self._unless("effects", f"{' or '.join(names)} may change things."),
            self._unless("secrets", "It would use a secret.") if call.request.get("secrets") else "",
            *(self._to_tool(program, name) for name in names),
        ]
        return next(filter(None, objections), "")

    def _to_models(self, choice: ModelChoice) -> str:
        """The name of an embedded model can be any path, or any repository to download."""
        known = {default_model(), *(model.name for model in EMBEDDED_MODELS)}
        for name in (choice.get("model") or self.model, *choice.get("fallbacks", ())):
            if name and name.startswith(LOCAL) and name not in known:
                return self._unless("network", f"{name} would be fetched from outside the folder.")
        return ""

    def _only_reads(self, call: Call) -> bool:
        tools = cast(ToolService, self.service(CallKind.TOOL))
        try:
            names = tool_names(call.request)
            return all(
                tools.find(call.program, name).idempotent or self._is_score(call.program, name) for name in names
            )
        except Failure:
            return False

    def _is_score(self, program: Program, name: str) -> bool:
        source, _, function = name.partition(".")
        file = program.tools[source].python if source in program.tools else None
        return file is not None and (source_path(program.folder, file), function) in self._scores

    def _to_tool(self, program: Program, name: str) -> str:
        if name not in BUILT_IN:
            return self._to_source(program, name.partition(".")[0])
        if NEEDS.get(name) == "hosts" or name == "web_search":
            return self._unless("network", f"{name} would reach the network.")
        folder = program.access.folder if name in NEEDS else None
        if folder and not self._workspace.reaches(source_path(program.folder, folder), as_access=True):
            return "The folder of the graph's access is outside the one that you work in."
        return ""

    def _to_source(self, program: Program, name: str) -> str:
        """Why a source's server may not be started, or its file imported."""
        if (source := program.tools.get(name)) is None:
            return ""
        if server := source.mcp:
            if SECRET.search(repr(server)) and (objection := self._unless("secrets", f"'{name}' would use a secret.")):
                return objection
            if server.url:
                return self._unless("network", f"'{name}' is a server on the network.")
            return self._unless("code", f"'{name}' would start a program.")
        return self._to_file(source_path(program.folder, source.python)) if source.python else ""

    def _to_file(self, file: Path) -> str:
        if not self._workspace.reaches(file):
            return f"{file.name} is outside the folder."
        if self._may.code:
            return ""
        sources = Sources(file.parent)
        try:
            outline, imported = sources.outline(file), sources.reached_from(file).files
        except Failure as failure:
            return failure.message
        if new := [one.name for one in sorted(imported) if self._workspace.is_new(one)]:
            return self._unless("code", f"{new[0]} was written after this server started. A restart takes it in.")
        # Importing runs a file's top level, and a file with no such tool may be a script, such as one that deploys.
        has_reader = any(map(outline.idempotent, outline.listed)) or file in dict(self._scores)
        return "" if has_reader else self._unless("effects", f"Every tool of {file.name} may change things.")

    def _unless(self, permission: str, objection: str) -> str:
        return "" if getattr(self._may, permission) else objection + self._workspace.way_to_allow(permission)

    async def _describe(self, call: Call[DescribeRequest], emit: Callable[[Event], None]) -> Answer:
        """Tools of a file that may not be imported are described from its text, so that an agent can still be tried."""
        program, wanted = call.program, call.request["tools"]
        shut = [one for one in wanted if any(self._to_source(program, name) for name in _sources_of(program, [one]))]
        others = replace(call, request=DescribeRequest(tools=[one for one in wanted if one not in shut]))
        if (answer := await super().perform(others, emit)).error or not shut:
            return answer
        read = [tool.as_json() for tool in known_tools(program.tools, program.folder) if allowed(tool.name, shut)]
        return answer._replace(value=read + answer.value)


def _sources_of(program: Program, patterns: list[str]) -> list[str]:
    return [name for name in program.tools if allowed(name, [pattern.partition(".")[0] for pattern in patterns])]


@cache
def _store_at(file: Path) -> Store:
    return Store(Sqlite(file), Holder(f"trials:{file.stem}"))
