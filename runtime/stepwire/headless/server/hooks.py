"""The endpoints of triggers: the webhooks, and what the operator can see of them all."""

import asyncio
from urllib.parse import quote

from fastapi import FastAPI, Request, Response

from stepwire.errors import counted
from stepwire.headless.server.errors import HttpError
from stepwire.headless.server.web import body_of, json_response
from stepwire.runs.triggers.served import Triggers
from stepwire.runs.triggers.source import Source
from stepwire.runs.triggers.webhook import Unproven, deliver
from stepwire.values import Json


def add_routes(app: FastAPI, triggers: Triggers) -> None:
    @app.post("/hooks/{graph}/{name}", status_code=202, openapi_extra={"security": []})
    async def deliver_webhook(graph: str, name: str, request: Request) -> Response:
        """Start a run by a trigger. It needs no token, but a signature by the trigger's secret."""
        try:
            if (source := triggers.webhooks.get(f"{graph}/{name}")) is None:
                raise Unproven  # A stranger is not told which graphs there are.
            body = b"".join([piece async for piece in body_of(request, request.app.state.most_bytes)])
            # A sender that hangs up must not cut the start of its run short.
            fired = await asyncio.shield(deliver(source, dict(request.headers), body))
        except Unproven as error:
            raise HttpError(401, str(error)) from None
        if fired.run is None:
            return json_response({"run": None, "repeated": False})
        return json_response(fired._asdict(), 202, {"Location": f"/runs/{fired.run}"})

    @app.get("/triggers")
    async def list_triggers() -> Response:
        """The triggers that fire on this server, with the events that could not become runs."""
        listed = [_about(source) | {"path": _path(source)} for source in triggers.webhooks.values()]
        for clock in triggers.clocks:
            listed.append(_about(clock.source) | {"schedule": str(clock.schedule), "next": clock.next_time})
        for watch in triggers.folders:
            held = [{"path": path, "why": why} for path, why in watch.held_files()]
            listed.append(
                _about(watch.source) | {"folder": str(watch.folder), "held": held, "left_out": watch.left_alone}
            )
        return json_response({"triggers": listed})


def announcement(triggers: Triggers, url: str) -> list[str]:
    """A line for each trigger, to print at the start."""
    lines = [f"Trigger {source}: POST {url}{_path(source)}" for source in triggers.webhooks.values()]
    for clock in triggers.clocks:
        coming = f" Next: {due:%Y-%m-%d %H:%M}." if (due := clock.next_time) else ""
        lines.append(f"Trigger {clock.source}: {clock.schedule}.{coming}")
    for watch in triggers.folders:
        lines.append(f"Trigger {watch.source}: new files in {watch.folder}")
        if watch.left_alone:
            files = counted(watch.left_alone, "file")
            lines.append(f'  It leaves out {files} from before its first start. "existing": true would run them too.')
    return lines


def _path(source: Source) -> str:
    return f"/hooks/{quote(str(source))}"


def _about(source: Source) -> dict[str, Json]:
    return {
        "graph": source.graph.name,
        "name": source.name,
        "kind": source.trigger.kind,
        "trouble": source.trouble or None,
        "refused": [refusal._asdict() for refusal in source.records.refusals(source.id)],
    }
