"""The operator's endpoints for links, and for what the operator's page shows."""

import asyncio
from typing import Annotated
from urllib.parse import quote

from fastapi import FastAPI, Query, Request, Response
from pydantic import Field

from stepwire.graph.settings import Settings
from stepwire.headless.server import bodies, files
from stepwire.headless.server.pages import markup, previews
from stepwire.headless.server.web import json_response, read_body
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.refusals import NotFound
from stepwire.runs.visitors.links import Link, LinkLimits, Links, link_of
from stepwire.runs.visitors.threads import Threads
from stepwire.values import Json, brief


class NewLink(Settings):
    graph: str | None = Field(None, description="The name of a served graph. Needed when there are several.")
    name: str = Field("Link", min_length=1, max_length=200, description="Whom it is for. Visitors do not see it.")
    limits: LinkLimits = Field(default_factory=LinkLimits)


def add_routes(app: FastAPI, host: Host, links: Links, threads: Threads) -> None:
    def own_link(link_id: str) -> Link:
        link = links.find(link_id)
        if link is None or link.key is None or link.graph not in host.graphs.by_mark:
            raise NotFound(f"This server has no link {brief(link_id)}.")
        return link

    def described(link: Link) -> dict[str, Json]:
        graph = host.graphs.by_mark[link.graph].name
        return {
            "id": link.id,
            "graph": graph,
            "name": link.name,
            "path": f"/g/{quote(graph, safe='')}#{link.secret}",
            "made": link.made,
            "limits": link.limits.model_dump(),
            "dollars_spent": links.spent(link.id).dollars,
        }

    @app.get("/links")
    async def list_links() -> Response:
        """The visitors' links that are not revoked, newest first, with what each has spent in the last day."""
        return json_response({"links": [described(one) for one in links.in_use() if one.graph in host.graphs.by_mark]})

    @app.post("/links", status_code=201, openapi_extra=bodies.request_body(NewLink.model_json_schema(), required=False))
    async def make_link(request: Request) -> Response:
        """Make a link that opens one graph's page. It is the server's address followed by `path`."""
        body = await read_body(request, NewLink)
        return json_response(described(links.make(host.graphs.find(body.graph).mark, body.name, body.limits)), 201)

    @app.put("/links/{link}/limits", openapi_extra=bodies.request_body(LinkLimits.model_json_schema()))
    async def set_link_limits(link: str, request: Request) -> Response:
        """Replace a link's limits. One that is left out goes back to its default."""
        limits = await read_body(request, LinkLimits)
        return json_response(described(links.set_limits(own_link(link), limits)))

    @app.delete("/links/{link}")
    async def revoke_link(link: str) -> Response:
        """Revoke a link and its passes, and stop its runs that are running. Those that wait are left to you."""
        links.revoke(own_link(link))
        running = [run for run, live in host.carrier.live.items() if link_of(live.run.spec.conversation) == link]
        await asyncio.gather(*(threads.stop(run) for run in running))
        return json_response({"stopped": len(running)})

    @app.get("/links/form", include_in_schema=False)
    async def form_of_limits() -> Response:
        return json_response(LinkLimits.model_json_schema() | {"description": ""})

    @app.get("/runs/{run}/files/{sha256}/preview", include_in_schema=False)
    async def preview_file(run: str, sha256: str, page: Annotated[int, Query(ge=1)] = 1) -> Response:
        return await previews.of_file(files.of_result(await host.status(run), sha256), run, page)

    @app.post("/runs/{run}/source", include_in_schema=False)
    async def preview_source(run: str, request: Request) -> Response:
        citation = await previews.citation_in(request)
        return await previews.of_citation(citation, host.ledger.journal, [host.ledger.summary(run).run])

    @app.post("/markdown", include_in_schema=False)
    async def format_markdown(request: Request) -> Response:
        return await markup.formatted(await markup.texts_in(request))
