"""The endpoints under /g/GRAPH. `access` has let in only the operator and the holders of that graph's links."""

import asyncio
import logging
from collections import defaultdict
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from stepwire.errors import StepwireError
from stepwire.headless.server import bodies, files
from stepwire.headless.server.errors import HttpError, status_of
from stepwire.headless.server.pages import markup, previews
from stepwire.headless.server.pages.ag_ui import RunAgentInput
from stepwire.headless.server.pages.agent import Agent, Caller, shown_to_the_caller
from stepwire.headless.server.pages.streams import FAULT
from stepwire.headless.server.web import json_response
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.refusals import AtCapacity, ShuttingDown
from stepwire.runs.visitors.allowance import OverLimit
from stepwire.runs.visitors.inputs import offer_of
from stepwire.values.files import FileValue

_log = logging.getLogger("stepwire")


def add_routes(app: FastAPI, host: Host, agent: Agent) -> None:
    # Formatting and drawing take threads, of which one link's visitors must not get all.
    turns_at_work: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(2))

    def caller_of(request: Request) -> Caller:
        return Caller(host.graphs.find(request.path_params["graph"]), request.state.visitor)

    def at_work(caller: Caller) -> asyncio.Semaphore:
        return turns_at_work[caller.visitor.link.id if caller.visitor else ""]

    def runs_up_to(caller: Caller, thread: str, run: str) -> list[str]:
        """Newest first."""
        runs = agent.threads.runs(caller.graph, caller.conversation(thread))
        if run not in runs:
            raise HttpError(404, "This conversation has no such run.")
        return runs[runs.index(run) :: -1]

    async def file_of(caller: Caller, thread: str, run: str, sha256: str) -> FileValue:
        turn = await agent.threads.turn(runs_up_to(caller, thread, run)[0])
        return files.among(turn.files(), run, sha256)

    @app.post("/g/{graph}/passes", status_code=201)
    async def make_pass(graph: str, request: Request) -> Response:
        """Give a link's secret as the bearer token, and get a new visitor's `pass`, which the other requests take."""
        if (visitor := caller_of(request).visitor) is None:
            raise HttpError(422, "A pass is made from a link's secret. The server's token needs none.")
        return json_response({"pass": visitor.link.new_pass()}, 201)

    @app.post("/g/{graph}/agent", openapi_extra=bodies.request_body(RunAgentInput.model_json_schema()))
    async def run_agent(graph: str, request: Request) -> Response:
        """AG-UI: take a message, a form or an answer, and give server-sent events."""
        return await agent.run(request, caller_of(request))

    @app.post("/g/{graph}/threads/{thread:path}/stop")
    async def stop_thread(graph: str, thread: str, request: Request) -> Response:
        """Stop the conversation's last run."""
        await agent.stop(caller_of(request), thread)
        return json_response({})

    @app.get("/g/{graph}/threads/{thread:path}/runs/{run}/files/{sha256}", response_class=Response)
    async def get_visitors_file(graph: str, thread: str, run: str, sha256: str, request: Request) -> Response:
        """The bytes of a file that the conversation shows."""
        return files.download(await file_of(caller_of(request), thread, run, sha256), run)

    @app.get("/g/{graph}/threads/{thread:path}/runs/{run}/files/{sha256}/preview", include_in_schema=False)
    async def preview_visitors_file(
        thread: str, run: str, sha256: str, request: Request, page: Annotated[int, Query(ge=1)] = 1
    ) -> Response:
        async with at_work(caller := caller_of(request)):
            return await previews.of_file(await file_of(caller, thread, run, sha256), run, page)

    @app.post("/g/{graph}/threads/{thread:path}/runs/{run}/source", include_in_schema=False)
    async def preview_visitors_source(thread: str, run: str, request: Request) -> Response:
        runs = runs_up_to(caller := caller_of(request), thread, run)
        with shown_to_the_caller():
            citation = await previews.citation_in(request)
        async with at_work(caller):
            return await previews.of_citation(citation, host.ledger.journal, runs)

    # After the others, since a thread's name may have slashes.
    @app.get("/g/{graph}/threads/{thread:path}")
    async def connect_to_thread(graph: str, thread: str, request: Request) -> Response:
        """AG-UI's events: a snapshot of the conversation, and then whatever its last run goes on to say."""
        return agent.connect(caller_of(request), thread)

    @app.post("/g/{graph}/markdown", include_in_schema=False)
    async def format_for_visitor(request: Request) -> Response:
        caller = caller_of(request)
        with shown_to_the_caller():
            texts = await markup.texts_in(request)
        async with at_work(caller):
            return await markup.formatted(texts)

    @app.get("/g/{graph}/about", include_in_schema=False)
    async def about_graph(request: Request) -> Response:
        served = caller_of(request).graph
        program, offer = served.program, offer_of(served.program)
        schema = served.inputs_schema({"type": "string", "format": "binary"})
        fields = {name: schema["properties"][name] for name in offer.fields}
        required = [name for name in schema["required"] if name in fields]
        return json_response(
            {
                "title": program.name,
                "description": program.graph.description or "",
                "is_chat": offer.message is not None,
                "files": offer.files and ("many" if program.inputs[offer.files].items else "one"),
                "inputs": {"type": "object", "properties": fields, "required": required},
                "most_upload_bytes": agent.most_upload_bytes,
            }
        )


def for_a_visitor(error: StepwireError) -> HttpError:
    """Only an error that was written for visitors reaches one. The others may name nodes, paths or secrets."""
    if isinstance(error, HttpError):
        return error
    if isinstance(error, OverLimit):
        return HttpError(429, str(error), {"Retry-After": str(error.seconds)})
    if isinstance(error, AtCapacity | ShuttingDown):
        return HttpError(status_of(error), "The server is busy. Try again shortly.")
    _log.warning("A visitor's request failed. %s", error)
    return HttpError(500, FAULT)
