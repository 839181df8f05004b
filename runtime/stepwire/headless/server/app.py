"""The web application: the front ends of one host, behind the guards of `access`."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from stepwire.errors import StepwireError
from stepwire.headless.server import bodies, chat_completions, conversations, debugging, hooks, questions, runs
from stepwire.headless.server.access import CredentialGuard, OriginGuard, listed_origins
from stepwire.headless.server.errors import HttpError, status_of
from stepwire.headless.server.mcp_tools import McpEndpoint
from stepwire.headless.server.pages import operating, shell, visiting
from stepwire.headless.server.pages.agent import Agent
from stepwire.headless.server.web import error_response, json_response
from stepwire.runs.hosting.host import Host
from stepwire.runs.triggers.served import Triggers
from stepwire.runs.visitors.links import Links


def make_app(
    host: Host,
    registry: CollectorRegistry,
    *,
    token: str,
    most_bytes: int,
    most_upload_bytes: int,
    debug: bool,
    triggers: Triggers | None = None,
    origins: Iterable[str] = (),
) -> FastAPI:
    release = version("stepwire")
    tools = McpEndpoint(host, release, most_bytes)
    refused: dict[str, Any] = {"model": bodies.Refused, "description": "The request was refused."}
    app = FastAPI(
        title=", ".join(graph.program.name for graph in host.graphs),
        version=release,
        docs_url=None,  # Both pages would load scripts from another site.
        redoc_url=None,
        lifespan=lambda _: tools.manager.run(),
        responses={"4XX": refused},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.most_bytes, app.state.most_upload_bytes = most_bytes, most_upload_bytes
    links = Links()
    app.add_middleware(CredentialGuard, token=token, links=links, graphs=host.graphs)
    if listed := listed_origins(origins):
        app.add_middleware(
            CORSMiddleware, allow_origins=listed, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )
    app.add_middleware(OriginGuard, origins=listed)  # The last to be added is the first to see a request.
    for kind in (StepwireError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)
    runs.add_routes(app, host)
    questions.add_routes(app, host)
    hooks.add_routes(app, triggers or Triggers())
    conversations.add_routes(app, host)
    chat_completions.add_routes(app, host)
    debugging.add_routes(app, host, debug)
    shell.add_routes(app, listed)
    agent = Agent(host, links, most_upload_bytes)
    visiting.add_routes(app, host, agent)
    operating.add_routes(app, host, links, agent.threads)
    app.router.add_route("/mcp", tools, include_in_schema=False)  # type: ignore[arg-type]

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> Response:
        """200 while the server takes runs, and 503 once it is shutting down. It needs no token."""
        return json_response(
            {"status": "stopping" if host.carrier.closing else "ok"}, 503 if host.carrier.closing else 200
        )

    @app.get("/graphs")
    async def list_graphs() -> Response:
        """The graphs that are served, each with the JSON Schema of its inputs."""
        graphs = [
            {"name": one.name, "title": one.program.name, "description": one.description, "inputs": one.inputs_schema()}
            for one in host.graphs
        ]
        return json_response({"graphs": graphs, "debug": debug})

    @app.get("/metrics", response_class=Response)
    async def metrics(request: Request) -> Response:
        """Prometheus metrics."""
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), media_type=media_type)

    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, StepwireError):
        if request.state.visitor:
            error = visiting.for_a_visitor(error)
        return error_response(status_of(error), str(error), error.headers if isinstance(error, HttpError) else None)
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path[:200]}: {error.detail}. /openapi.json lists the endpoints."
        return error_response(error.status_code, message, error.headers)
    if isinstance(error, RequestValidationError):
        return error_response(422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()))
    return error_response(500, "The server met a fault of its own. Its log has the details.")
