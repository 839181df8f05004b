"""One attempt to get a reply from one model.

The request is put in the model's *dialect*, sent by one of three routes (the embedded model, Stepwire's own client,
LiteLLM), and its reply is read. If the provider refuses something that can be done without, such as a parameter or an
enforced schema, the request is sent again without it. That costs no tokens, and so uses up no retry.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from stepwire.errors import Failure
from stepwire.services.models.abilities import Concession, abilities_of, concession_to
from stepwire.services.models.dialect import Abilities, Dialect
from stepwire.services.models.embedded import embedded_abilities, stream_embedded
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.failures import bad_ending, key_failure, stream_failure
from stepwire.services.models.litellm_route import LITELLM, needs_litellm, stream_translated, translated_parameters
from stepwire.services.models.parameters import Parameters
from stepwire.services.models.prices import counts, priced
from stepwire.services.models.quirks import in_own_words, with_cache_marks, with_claudes_call_ids
from stepwire.services.models.reply import Chunk, Reply, Take, TokenCounts
from stepwire.services.service import Attempt
from stepwire.services.turns import MODEL_CONNECTIONS
from stepwire.values import Json, as_text
from stepwire.values.messages import Message, files_of, text_of
from stepwire.values.requests import ModelReply, ModelRequest

_CHARACTERS_PER_TOKEN = 4
_MOST_LESSONS = 256


@dataclass
class Lessons:
    """What providers have refused, so that later calls do not ask again."""

    abilities: dict[str, dict[str, Json]] = field(default_factory=dict)
    """By the model's origin."""
    complaints: dict[str, list[str]] = field(default_factory=dict)
    """By the model's origin and the parameters that were asked for."""


class Exchange:
    def __init__(self, endpoint: Endpoint, key: str | None, attempt: Attempt, lessons: Lessons) -> None:
        self._endpoint, self._key, self._attempt, self._lessons = endpoint, key, attempt, lessons
        self._request: ModelRequest = attempt.call.request
        self._asked = endpoint.profile.parameters | self._request.get("parameters", {})
        # Without a key, Azure is signed in to by Entra ID, which LiteLLM does.
        self._translated = (
            needs_litellm(endpoint) or self._needs_responses_api() or (endpoint.provider == "azure" and not key)
        )

    async def reply(self) -> ModelReply:
        endpoint, lessons = self._endpoint, self._lessons
        abilities = await self._abilities()
        topic = f"{endpoint.origin} {self._asked} {'tools' in self._request}"
        complaints, parameters = list(lessons.complaints.get(topic, ())), self._parameters()
        for complaint in complaints:
            parameters.give_way(complaint)
        conceded: list[Concession] = []
        while True:
            changed = lessons.abilities.get(endpoint.origin, {}) | {one.ability: one.value for one in conceded}
            able = abilities._replace(**changed)
            dialect, notes = await self._dialect(able)
            parameters.fit_messages(dialect.body["messages"])
            if notes := [*parameters.notes, *notes, *(one.note for one in conceded if one.note)]:
                self._attempt.notes["adjusted"] = notes
            body = self._body(dialect, parameters, able)
            try:
                value = await self._send(body, dialect)
                break
            except Failure as failure:
                if failure.detail.get("status") not in (400, 404, 422) or self._attempt.streamed:
                    raise
                complaint = failure.message.removeprefix(f"{endpoint.name}: ")
                if parameters.give_way(complaint):
                    complaints.append(complaint)
                elif concession := concession_to(complaint, body, able):
                    conceded.append(concession)
                else:
                    raise
        if complaints and len(lessons.complaints) < _MOST_LESSONS:
            lessons.complaints[topic] = complaints
        if lasting := {one.ability: one.value for one in conceded if one.lasting}:
            lessons.abilities.setdefault(endpoint.origin, {}).update(lasting)
        if "stop" not in parameters.values and "schema" not in self._request:
            value["text"] = _up_to(self._asked.get("stop") or [], value["text"])
        return value

    def _needs_responses_api(self) -> bool:
        """From GPT-5.4 on, OpenAI's chat completions refuse tools while the model reasons."""
        endpoint = self._endpoint
        at_openai = endpoint.provider == "azure" or "api.openai.com" in endpoint.address
        version = re.match(r"gpt-(\d+)(?:\.(\d+))?", endpoint.model) if at_openai and "tools" in self._request else None
        if not version or (number := (int(version[1]), int(version[2] or 0))) < (5, 4) or number >= (35, 0):
            return False
        by_default = endpoint.facts.get("default_reasoning_effort", "medium") if number >= (5, 6) else "none"
        return bool(self._asked.get("reasoning_effort", by_default) != "none")

    async def _abilities(self) -> Abilities:
        endpoint = self._endpoint
        if endpoint.embedded:
            return await embedded_abilities(endpoint, self._attempt)
        if self._translated:
            await LITELLM.result(self._attempt)
        elif not self._key:
            raise key_failure(endpoint, "needs a key")
        return abilities_of(endpoint, self._request.get("schema"))

    def _parameters(self) -> Parameters:
        parameters = Parameters(self._endpoint, {"stream_options": {"include_usage": True}} | self._asked)
        if self._translated and (taken := translated_parameters(self._endpoint.litellm_name)):
            parameters.keep_only(taken)
        return parameters

    async def _dialect(self, abilities: Abilities) -> tuple[Dialect, list[str]]:
        """Also gives a sentence for each file that is sent in another form."""
        request, attempt = self._request, self._attempt
        dialect = Dialect(request, abilities)
        attempt.notes.pop("sent", None)
        if _contents(dialect.body["messages"]) != _contents(request["messages"]):
            attempt.notes["sent"] = [_without_state(one) for one in dialect.body["messages"]]
        if not any(map(files_of, dialect.body["messages"])):
            return dialect, []
        from stepwire.services.models.attachments import with_files

        dialect.body["messages"], notes = await with_files(dialect.body["messages"], self._endpoint, abilities, attempt)
        return dialect, notes

    def _body(self, dialect: Dialect, parameters: Parameters, abilities: Abilities) -> dict[str, Json]:
        endpoint, body = self._endpoint, parameters.values | dialect.body
        body["stream"] = True
        if endpoint.is_claude:
            body["messages"] = with_claudes_call_ids(body["messages"])
        if abilities.cache_marks and "cache_control_injection_points" not in body:
            goes_on = "tools" in body or any(one["role"] == "assistant" for one in body["messages"])
            body["messages"] = with_cache_marks(body["messages"], goes_on=goes_on, on_parts=endpoint.speaks_chat)
        return in_own_words(endpoint, body) if endpoint.speaks_chat else body

    async def _send(self, body: dict[str, Json], dialect: Dialect) -> ModelReply:
        endpoint, attempt = self._endpoint, self._attempt
        # A decision in JSON is not yet the answer, so it streams as reasoning.
        reply = Reply(lambda text, reasoning: attempt.stream(text, reasoning=reasoning or dialect.deciding))

        def take(chunks: list[Chunk]) -> None:
            attempt.alive()
            reply.add(chunks)
            if reply.error:
                raise stream_failure(endpoint, self._key, reply.error)

        try:
            await self._stream(body, take)
        finally:
            if reply.usage or reply.size:
                attempt.spend(priced(endpoint, reply.usage or self._estimate(dialect, reply)))
        return self._read(reply, dialect)

    async def _stream(self, body: dict[str, Json], take: Take) -> None:
        endpoint, attempt = self._endpoint, self._attempt
        if endpoint.embedded:
            return await stream_embedded(endpoint, body, attempt, take)
        if self._translated:
            async with MODEL_CONNECTIONS.turn(attempt):
                return await stream_translated(endpoint, self._key, body, take)
        from stepwire.services.models.chat_client import address_of, stream_chat

        async with MODEL_CONNECTIONS.turn(attempt):
            return await stream_chat(endpoint, address_of(endpoint, self._key or ""), body, take)

    def _read(self, reply: Reply, dialect: Dialect) -> ModelReply:
        name, value = self._endpoint.name, reply.value()
        if not (reply.size or reply.usage or reply.finish):
            remedy = "Check that its endpoint is a chat API, which often ends in /v1."
            raise Failure("model", f"{name} answered, but not with a reply. {remedy}", passing=True)
        if failure := bad_ending(name, reply.finish, reply.refusal):
            self._attempt.notes["partial"] = value
            raise failure
        value = dialect.read(value)
        if dialect.deciding:
            self._attempt.stream(value["text"])
        elif calls := value.get("tool_calls"):
            of_calls = {call["id"]: fields for call, fields in zip(calls, reply.call_fields, strict=True) if fields}
            if (of_message := reply.message_fields()) or of_calls:
                value["reasoning_state"] = {"origin": self._endpoint.origin, "message": of_message, "calls": of_calls}
        return {**value, "model": name}

    def _estimate(self, dialect: Dialect, reply: Reply) -> TokenCounts:
        """A stream that broke off reports no usage, but is paid for, and counts against the budget."""
        self._attempt.notes["usage_estimated"] = True
        sent = sum(len(text_of(one)) for one in dialect.body["messages"]) + len(as_text(dialect.body.get("tools", "")))
        return counts(1 + sent // _CHARACTERS_PER_TOKEN, 1 + reply.size // _CHARACTERS_PER_TOKEN)


def _contents(messages: list[Message]) -> list[Json]:
    return [message.get("content") for message in messages]


def _without_state(message: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in message.items() if not name.startswith(("reasoning", "thinking"))}


def _up_to(stops: str | list[str], text: str) -> str:
    """Ends a reply where the provider would have, had it taken `stop`."""
    for stop in [stops] if isinstance(stops, str) else stops:
        text = text.partition(stop)[0].rstrip() if stop else text
    return text
