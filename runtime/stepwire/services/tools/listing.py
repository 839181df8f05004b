"""Lists the tools of one source by starting it, for the studio to run as a child process.

Reads `name`, `source`, `folder` and `secrets` as JSON, and prints one line: `{"tools": [...]}` or `{"error": ...}`.
With `sign_in`, it first has the user sign in to the server, in their browser.
"""

from __future__ import annotations

import asyncio
import json
import sys
from pathlib import Path

from stepwire.engine.calls import Call
from stepwire.errors import Failure, StepwireError
from stepwire.graph.program import UNSAVED, build_program
from stepwire.services.dispatch import Services
from stepwire.values import Json
from stepwire.values.requests import CallKind, DescribeRequest


async def listing(name: str, source: Json, folder: str, secrets: list[str], sign_in: bool = False) -> dict[str, Json]:
    document = {"format": 1, "tools": {name: source}, "secrets": secrets, "nodes": [{"id": "start", "type": "start"}]}
    services = Services()
    try:
        program = build_program(document, Path(folder, UNSAVED))
        if sign_in and (server := program.tools[name].mcp) and server.url:
            from stepwire.services.tools import mcp_sign_in

            await mcp_sign_in.sign_in(services.secrets.fill(server.url))
        call = Call(CallKind.DESCRIBE, DescribeRequest(tools=[f"{name}.*"]), "listing", program)
        services.prepare(call)
        answer = await services.perform(call, lambda _: None)
    except (StepwireError, Failure) as error:
        return {"error": str(error)}
    finally:
        await services.aclose()
    return {"error": answer.error["message"]} if answer.error else {"tools": answer.value}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(listing(**json.load(sys.stdin.buffer)))))
