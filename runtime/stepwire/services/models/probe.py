"""`python -m stepwire.services.models.probe NAME` tries a model, and prints one line of JSON: `ok` and `message`."""

import asyncio
import json
import sys

from stepwire.engine.calls import Call
from stepwire.errors import StepwireError
from stepwire.graph.program import build_program
from stepwire.services.dispatch import Services
from stepwire.values.messages import message
from stepwire.values.requests import CallKind, ModelRequest


async def try_model(name: str) -> tuple[bool, str]:
    services = Services(name)
    program = build_program({"format": 1, "nodes": [{"id": "start", "type": "start"}]})
    request = ModelRequest(messages=[message("user", "Say hello, in one word.")], alone=True)
    call = Call(CallKind.MODEL, request, "", program, timeout=30, retries=0)
    try:
        services.prepare(call)
        answer = await services.perform(call, lambda _: None)
    except StepwireError as error:
        return False, str(error)
    finally:
        await services.aclose()
    if answer.error:
        return False, answer.error["message"]
    price = " Its price is unknown." if answer.usage and answer.usage.cost is None else ""
    return True, f"It answered “{answer.value['text'][:80]}”.{price}"


if __name__ == "__main__":
    ok, outcome = asyncio.run(try_model("".join(sys.argv[1:2])))
    print(json.dumps({"ok": ok, "message": outcome}))
