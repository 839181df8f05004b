"""The `model` call: which model answers, what it costs, and which is tried next when it fails."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Unpack, cast

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event, Token
from stepwire.errors import ErrorDetail, Failure, UsageError
from stepwire.graph.program import Program
from stepwire.services.dispatch import Services
from stepwire.services.models.dialect import Dialect
from stepwire.services.models.embedded import Embedded
from stepwire.services.models.prices import counts, priced, require_price
from stepwire.services.models.providers import LITELLM, Providers, conceal_keys
from stepwire.services.models.reply import Chunk, Reply, TokenCounts
from stepwire.services.schemas import fitting_value
from stepwire.services.service import Attempt, Dispatcher, Service
from stepwire.settings import LOCAL, Profile, default_model, load_settings
from stepwire.values import Json, as_text, digest
from stepwire.values.messages import Message
from stepwire.values.requests import CallKind, ModelChoice, ModelOptions, ModelReply, ModelRequest, model_request

SILENCE_SECONDS = 120.0
RETRIES = 2
_CHARACTERS_PER_TOKEN = 4
_DECIDES_ANSWER = {"parameters", "native_tools", "native_schema", "context_tokens"}
_REFUSALS = {
    "tools": ("tools", re.compile(r"(not|n't|un) ?support.{0,40}(tool|function)|tool.{0,60}(support|requires)", re.I)),
    "schema": ("response_format", re.compile(r"response[_ ]format|schema|grammar", re.I)),
}


class ModelService(Service[ModelRequest]):
    failure_kind = "model"

    def __init__(self, services: Dispatcher) -> None:
        super().__init__(services)
        self._embedded, self._providers = Embedded(), Providers(services.secrets)
        self._refused: dict[str, dict[str, bool]] = {}
        """By model: the abilities that it turned out to lack."""

    def preflight(self, program: Program, known: ModelChoice, root: Program) -> None:
        for name in self._candidates(known):
            profile = load_settings().profile(name)
            require_price(name, profile, program, root)
            if not profile.model.startswith(LOCAL):
                conceal_keys(self.services.secrets, profile)

    def prepare(self, call: Call[ModelRequest]) -> None:
        name = call.request.get("model") or default_model(self.services.model)
        call.version = name
        if profile := load_settings().profiles.get(name):
            call.version = f"{name}: {profile.model.partition('://')[0]}"
            if details := profile.model_dump(include=_DECIDES_ANSWER, exclude_defaults=True):
                call.version += f" {digest(details)[:8]}"
        call.idempotent = True
        call.timeout = call.timeout or SILENCE_SECONDS
        call.retries = RETRIES if call.retries is None else call.retries

    async def perform(self, call: Call[ModelRequest], attempt: Attempt) -> ModelReply:
        names = self._candidates(call.request)
        if len(names) > 1:
            return await self._first_to_answer(names, call, attempt)
        name, profile = names[0], load_settings().profile(names[0])
        backend = self._embedded if profile.model.startswith(LOCAL) else self._providers
        abilities = await backend.abilities(name, profile, attempt)
        lacking = dict(self._refused.get(name, {}))
        while True:
            dialect = Dialect(call.request, abilities._replace(**lacking))
            try:
                answer = await _exchange(backend, name, profile, dialect, attempt)
            except Failure as failure:
                if not (ability := _refused_ability(failure, dialect)):
                    raise
                lacking[ability] = False
            else:
                # A schema may have been refused for its own sake, so only the lack of tools is remembered.
                if "tools" in lacking:
                    self._refused[name] = {"tools": False}
                return answer

    def worth_caching(self, call: Call[ModelRequest], value: ModelReply) -> bool:
        if value.get("tool_calls") or "schema" not in call.request:
            return bool(value["text"] or (value.get("tool_calls") and "tools" in call.request))
        try:
            fitting_value(value["text"], call.request["schema"])
        except Failure:
            return False
        return True

    async def aclose(self) -> None:
        await self._embedded.aclose()

    def _candidates(self, request: ModelChoice) -> list[str]:
        settings, named = load_settings(), request.get("model")
        first = named or default_model(self.services.model)
        if request.get("alone"):
            return [first]
        # A node that names its model, a local one perhaps, is not sent elsewhere by the general setting.
        others = [
            *request.get("fallbacks", ()),
            *settings.profile(first).fallbacks,
            *(() if named else settings.fallbacks),
        ]
        return list(dict.fromkeys([first, *others]))

    async def _first_to_answer(self, names: list[str], call: Call[ModelRequest], attempt: Attempt) -> ModelReply:
        errors: list[dict[str, Json]] = []
        with attempt.untimed():
            for name in names:
                request: ModelRequest = {**call.request, "model": name, "alone": True}
                answer = await attempt.delegate(replace(call, request=request, cache=None))
                if answer.error is None:
                    attempt.notes |= (answer.notes or {}) | ({"fallback_from": errors} if errors else {})
                    return cast(ModelReply, answer.value)
                errors.append({"model": name, **answer.error})
                attempt.emit(Token(call.step, ""))
        attempt.notes["fallback_from"] = errors
        kind = "timeout" if all(error["kind"] == "timeout" for error in errors) else "model"
        detail: ErrorDetail = {"overflow": True} if any(error.get("overflow") for error in errors) else {}
        told = (f"{error['model']}: {error['message'].removeprefix(error['model'] + ': ')}" for error in errors)
        raise Failure(kind, "\n".join(["Every model failed.", *told]), **detail)


async def _exchange(
    backend: Embedded | Providers, name: str, profile: Profile, dialect: Dialect, attempt: Attempt
) -> ModelReply:
    request: ModelRequest = attempt.call.request
    body = profile.parameters | request.get("parameters", {}) | dialect.body
    attempt.notes.pop("sent", None)
    if _contents(body["messages"]) != _contents(request["messages"]):
        attempt.notes["sent"] = body["messages"]
    # A decision in JSON is not yet the answer, so it streams as reasoning.
    reply = Reply(lambda text, reasoning: attempt.stream(text, reasoning=reasoning or dialect.deciding))

    def take(chunk: Chunk) -> None:
        attempt.alive()
        reply.add(chunk)

    try:
        await backend.stream(name, profile, body, attempt, take)
    finally:
        if reply.usage or reply.size:
            attempt.spend(priced(profile, reply.usage or _estimate(body, reply, attempt)))
    value = reply.value()
    if reply.finish is None:
        raise Failure("model", f"{name} broke off its reply.", passing=True)
    if not (reply.size or reply.usage):
        remedy = "Check that its endpoint is a chat API, which often ends in /v1, and that it can stream."
        raise Failure("model", f"{name} answered, but not with a stream of a reply. {remedy}")
    if reply.finish == "length":
        attempt.notes["partial"] = value
        message = f"The reply of {name} was cut off by the token limit. Raise max_tokens, or ask for less."
        raise Failure("model", message, truncated=True)
    if reply.finish == "content_filter":
        raise Failure("model", f"The provider of {name} withheld the reply under its content policy.")
    value = dialect.read(value)
    if dialect.deciding:
        attempt.stream(value["text"])
    return {**value, "model": name}


def _refused_ability(failure: Failure, dialect: Dialect) -> str | None:
    if failure.detail.get("status") in (400, 404, 422):
        for ability, (field, complaint) in _REFUSALS.items():
            if field in dialect.body and complaint.search(failure.message):
                return ability
    return None


def _contents(messages: list[Message]) -> list[Json]:
    return [message.get("content") for message in messages]


def _estimate(body: dict[str, Json], reply: Reply, attempt: Attempt) -> TokenCounts:
    """A stream that broke off reports no usage, but is paid for, and counts against the budget."""
    attempt.notes["usage_estimated"] = True
    return counts(len(as_text(body)) // _CHARACTERS_PER_TOKEN, 1 + reply.size // _CHARACTERS_PER_TOKEN)


async def ask(
    services: Services,
    program: Program,
    messages: list[Message],
    emit: Callable[[Event], None] = lambda _: None,
    **options: Unpack[ModelOptions],
) -> Answer:
    """A model call outside any run."""
    call = Call(CallKind.MODEL, model_request(options, messages), "", program)
    services.prepare(call)
    return await services.perform(call, emit)


def warm_up() -> None:
    """Import LiteLLM ahead of the first call, if the settings suggest that there will be one. Downloads nothing."""
    try:
        settings = load_settings()
        names = [default_model(), *settings.fallbacks, *settings.profiles]
    except UsageError:
        return  # The first run reports it.
    if not all(settings.profile(name).model.startswith(LOCAL) for name in names):
        LITELLM.start().result()
