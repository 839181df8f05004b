"""`python -m stepwire.services.models.probe` lists or tries models for the studio. It saves nothing.

It takes one line of JSON, from STEPWIRE_PROBE or else standard input, so that a key is never among its arguments:

    {"list": PROVIDER, "api_base": ..., "key": ...}
    {"test": NAME, "profile": ..., "key": ...}      or just NAME, as an argument

It prints lines of JSON: any `progress`, and then `ok` and `message`, with `models` for a list.
"""

import asyncio
import json
import os
import re
import sys
from collections.abc import Callable

from stepwire.engine.calls import Call
from stepwire.engine.events import Event, Progress
from stepwire.errors import Failure, StepwireError, UsageError, counted
from stepwire.graph.program import build_program
from stepwire.graph.validation import validated
from stepwire.services.dispatch import Services
from stepwire.services.models.catalog import PROVIDERS
from stepwire.services.models.endpoints import Endpoint, Keys
from stepwire.services.models.listing import list_models
from stepwire.services.models.service import ModelService
from stepwire.services.secrets import Secrets
from stepwire.settings import Profile, load_settings
from stepwire.values import Json
from stepwire.values.messages import message
from stepwire.values.requests import CallKind, ModelRequest


async def try_model(
    name: str, profile: Profile | None = None, key: str | None = None, emit: Callable[[Event], None] = lambda _: None
) -> tuple[bool, str]:
    """`profile` and `key` stand in for those that are stored."""
    services = Services(name)
    program = build_program({"format": 1, "nodes": [{"id": "start", "type": "start"}]})
    request = ModelRequest(messages=[message("user", "Say hello, in one word.")], alone=True)
    call = Call(CallKind.MODEL, request, "", program, timeout=30, retries=0)
    try:
        service = services.service(CallKind.MODEL)
        assert isinstance(service, ModelService)
        service.try_out(Endpoint.of(name, profile or load_settings().profile(name)), key)
        services.prepare(call)
        answer = await services.perform(call, emit)
    except StepwireError as error:
        return False, str(error)
    finally:
        await services.aclose()
    if answer.error:
        return False, answer.error["message"]
    price = " Its price is unknown." if answer.usage and answer.usage.cost is None else ""
    return True, f"It answered “{answer.value['text'][:80]}”.{price}"


async def answer_to(request: dict[str, Json], emit: Callable[[Event], None] = lambda _: None) -> dict[str, Json]:
    key = (request.get("key") or "").strip() or None
    try:
        if "list" in request:
            return await _listing(request["list"], request.get("api_base") or None, key)
        profile = validated(Profile, request["profile"]) if request.get("profile") else None
        ok, outcome = await try_model(request["test"], profile, key, emit)
    except (Failure, StepwireError) as error:
        ok, outcome = False, str(error)
    if key:  # It is in front of the user, so where to put one is no advice.
        outcome = re.sub(r"(refused the key \(.*\))\..*", r"\1. Check that it is whole, and still valid.", outcome)
    return {"ok": ok, "message": outcome}


async def _listing(provider: str, api_base: str | None, key: str | None) -> dict[str, Json]:
    if provider not in PROVIDERS:
        raise UsageError(f"Stepwire cannot list the models of '{provider}'.")
    endpoint = Endpoint(provider, validated(Profile, {"model": provider, "api_base": api_base}), provider, "")
    keys = Keys(Secrets())
    if key:
        keys.give(endpoint, key)
    models = await list_models(endpoint, await keys.find(endpoint))
    return {"ok": True, "message": f"It offers {counted(len(models), 'model')}.", "models": models}


def _print_progress(event: Event) -> None:
    if isinstance(event, Progress):
        print(json.dumps({"progress": [event.text, event.done, event.total]}), flush=True)


if __name__ == "__main__":
    asked = {"test": sys.argv[1]} if sys.argv[1:] else json.loads(os.environ.pop("STEPWIRE_PROBE", "") or input())
    print(json.dumps(asyncio.run(answer_to(asked, _print_progress))))
