"""The `model` call: which model answers, what it costs, and which is tried next when it fails."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from typing import Unpack, cast

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event, Token
from stepwire.errors import ErrorDetail, Failure, UsageError
from stepwire.graph.program import Program
from stepwire.services.dispatch import Services
from stepwire.services.models.endpoints import Endpoint, Keys
from stepwire.services.models.exchange import Exchange, Lessons
from stepwire.services.models.litellm_route import LITELLM, needs_litellm
from stepwire.services.models.prices import require_price
from stepwire.services.schemas import fitting_value
from stepwire.services.service import Attempt, Dispatcher, Service
from stepwire.settings import LOCAL, default_model, load_settings
from stepwire.values import Json, digest
from stepwire.values.messages import Message
from stepwire.values.requests import CallKind, ModelChoice, ModelOptions, ModelReply, ModelRequest, model_request

SILENCE_SECONDS = 120.0
RETRIES = 2
_CHAT_CLIENT = "stepwire.services.models.chat_client"
_DECIDES_ANSWER = {"parameters", "native_tools", "native_schema", "context_tokens", "vision"}


class ModelService(Service[ModelRequest]):
    failure_kind = "model"

    def __init__(self, services: Dispatcher) -> None:
        super().__init__(services)
        self._keys, self._lessons = Keys(services.secrets), Lessons()
        self._endpoints: dict[str, Endpoint] = {}
        self._unsaved: dict[str, Endpoint] = {}

    def begin_run(self) -> None:
        self._endpoints.clear()  # The variables that give addresses may have changed.

    def preflight(self, program: Program, known: ModelChoice, root: Program) -> None:
        for name in self._candidates(known):
            profile = load_settings().profile(name)
            require_price(name, profile, program, root)
            if not profile.model.startswith(LOCAL):
                self._keys.conceal_variables(profile)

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
        endpoint = self._endpoint(names[0])
        with attempt.held_up():  # Both are slow the first time.
            import_module(_CHAT_CLIENT)
            key = None if endpoint.embedded else await self._keys.find(endpoint)
        return await Exchange(endpoint, key, attempt, self._lessons).reply()

    def try_out(self, endpoint: Endpoint, key: str | None) -> None:
        """Have the endpoint's name stand for it, whatever the settings say. For a choice that is not yet saved."""
        self._unsaved[endpoint.name] = endpoint
        if key:
            self._keys.give(endpoint, key)

    def rate_key(self, call: Call[ModelRequest]) -> str | None:
        """Providers limit each model of an account. With fallbacks, each of those calls has its own key."""
        name, *others = self._candidates(call.request)
        if others or (endpoint := self._endpoint(name)).embedded:
            return None
        return f"{endpoint.origin} {endpoint.profile.key_variable or name}"

    def worth_caching(self, call: Call[ModelRequest], value: ModelReply) -> bool:
        if value.get("tool_calls") or "schema" not in call.request:
            return bool(value["text"] or (value.get("tool_calls") and "tools" in call.request))
        try:
            fitting_value(value["text"], call.request["schema"])
        except Failure:
            return False
        return True

    def _endpoint(self, name: str) -> Endpoint:
        if name in self._unsaved:
            return self._unsaved[name]
        profile = load_settings().profile(name)
        if name not in self._endpoints or self._endpoints[name].profile is not profile:
            self._endpoints[name] = Endpoint.of(name, profile)
        return self._endpoints[name]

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
    """Import what the models in the settings need, ahead of the first call. Downloads nothing."""
    try:
        settings = load_settings()
        translated = needs_translator([default_model(), *settings.fallbacks, *settings.profiles])
    except UsageError:
        return  # The first run reports it.
    import_module(_CHAT_CLIENT)
    if translated:
        LITELLM.start().result()


def needs_translator(names: Iterable[str]) -> bool:
    return any(needs_litellm(Endpoint.of(name, load_settings().profile(name))) for name in names)
