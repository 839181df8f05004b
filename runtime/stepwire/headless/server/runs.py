"""The endpoints under /runs."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import FastAPI, Header, Query, Request, Response
from pydantic_core import to_json

from stepwire.engine.events import RunStatus
from stepwire.headless.event_json import event_json
from stepwire.headless.server import bodies, files
from stepwire.headless.server.errors import HttpError
from stepwire.headless.server.web import event_stream, json_response, order_from, read_body, result_for, sending_of
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.ledger import SERVED
from stepwire.runs.hosting.live import Place
from stepwire.runs.hosting.stream import follow
from stepwire.runs.visitors.links import link_of
from stepwire.values import brief

_PLACE = re.compile(r"([0-9]{1,15})(?:\.([0-9]{1,15}))?")
_BYTES_AT_ONCE = 64_000
_LISTED = ("run", "status", "started", "ended", "seconds", "conversation", "usage", "error")


def add_routes(app: FastAPI, host: Host) -> None:
    result: dict[int | str, dict[str, Any]] = {200: {"model": bodies.RunResult, "description": "The run."}}
    either = result | {202: {"model": bodies.RunResult, "description": "The run goes on in the background."}}

    async def respond(request: Request, run: str, background: bool) -> Response:
        outcome = await (host.accepted(run) if background else result_for(request, host, run))
        return json_response(outcome.as_json(), 202 if background else 200, {"Location": f"/runs/{run}"})

    @app.post("/runs", responses=either, openapi_extra=bodies.new_run_operation(host.graphs))
    async def start_run(request: Request) -> Response:
        """Run a graph until it finishes, fails or waits for an answer."""
        if files.is_form(request):
            body = bodies.new_run_in_query(request.query_params)
            graph = host.graphs.find(body.graph)
            async with files.form_inputs(request, graph.program) as inputs:
                run = await host.start(order_from(request, graph, inputs, body.conversation))
        else:
            body = await read_body(request, bodies.NewRun)
            run = await host.start(order_from(request, host.graphs.find(body.graph), body.inputs, body.conversation))
        return await respond(request, run, body.background)

    @app.get("/runs")
    async def list_runs(
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        status: RunStatus | None = None,
        before: Annotated[str | None, Query(description="The last run of the previous page.")] = None,
    ) -> Response:
        """This server's runs, newest first."""
        listed = [
            {name: getattr(summary, name) for name in _LISTED}
            | {"graph": host.graphs.by_mark[summary.labels[SERVED]].name}
            | {name: summary.labels.get(name) for name in ("trigger", "trigger_file")}
            | {"link": link_of(summary.conversation)}
            for summary in host.ledger.runs(limit, status, before and host.ledger.summary(before).run)
        ]
        return json_response({"runs": listed})

    @app.get("/runs/{run}", responses=result)
    async def get_run(
        run: str, wait: Annotated[bool, Query(description="Answer when the run is no longer running.")] = False
    ) -> Response:
        return json_response((await (host.settled if wait else host.status)(run)).as_json())

    @app.get("/runs/{run}/files/{sha256}", response_class=Response, responses={200: {"content": {"*/*": {}}}})
    async def get_file(run: str, sha256: str) -> Response:
        """The bytes of a file among the run's outputs, or one that an open question shows."""
        return files.download(files.of_result(await host.status(run), sha256), run)

    @app.get("/runs/{run}/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def follow_run(
        run: str,
        after: Annotated[str, Query(description="The id of the last event that was received.")] = "0",
        last_event_id: Annotated[str | None, Header()] = None,
    ) -> Response:
        """Server-sent events, from the run's beginning or from an id on, until the run is no longer running."""
        if not (found := _PLACE.fullmatch(last_event_id or after)):
            raise HttpError(400, f"{brief(last_event_id or after)} is not the id of an event.")
        host.ledger.summary(run)
        return event_stream(_events(host, run, Place(int(found[1]), int(found[2] or 0))))

    @app.post(
        "/runs/{run}/answers", responses=either, openapi_extra=bodies.request_body(bodies.Answers.model_json_schema())
    )
    async def answer_run(run: str, request: Request) -> Response:
        """Answer waiting steps, and carry the run on."""
        body = await read_body(request, bodies.Answers)
        await host.answer(run, body.answers, sending_of(request))
        return await respond(request, run, body.background)

    @app.post(
        "/runs/{run}/resume",
        responses=either,
        openapi_extra=bodies.request_body(bodies.Resumption.model_json_schema(), required=False),
    )
    async def resume_run(run: str, request: Request) -> Response:
        """Carry on a run that failed or was cancelled. No call that was answered is made again."""
        body = await read_body(request, bodies.Resumption)
        await host.resume(run, body.retry_unknown, sending_of(request))
        return await respond(request, run, body.background)

    @app.post("/runs/{run}/cancel", responses=result)
    async def cancel_run(run: str) -> Response:
        """Stop a run that is running or waiting. A restart does not resume it."""
        return json_response((await host.cancel(run)).as_json())


async def _events(host: Host, run: str, after: Place) -> AsyncIterator[bytes]:
    async for batch in follow(host, run, after):
        text = bytearray()
        for place, event in batch:
            data = event_json(event)
            text += f"id: {place}\nevent: {data['event']}\ndata: ".encode() + to_json(data) + b"\n\n"
            if len(text) > _BYTES_AT_ONCE:
                yield bytes(text)
                text.clear()
                await asyncio.sleep(0)  # Sending gives the runs a turn only when the client is slow.
        if text:
            yield bytes(text)
