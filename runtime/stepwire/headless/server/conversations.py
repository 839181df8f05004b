"""The endpoint that deletes a conversation."""

from fastapi import FastAPI, Response

from stepwire.headless.server.web import json_response
from stepwire.runs.hosting.host import Host


def add_routes(app: FastAPI, host: Host) -> None:
    @app.delete("/graphs/{graph}/conversations/{conversation:path}")
    async def delete_conversation(graph: str, conversation: str) -> Response:
        """Delete one of a graph's conversations, with its runs, keys and memory. Gives the number of each."""
        deleted = await host.delete_conversation(host.graphs.find(graph), conversation)
        return json_response(deleted._asdict())
