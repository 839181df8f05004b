"""OpenAI's chat completions, with a graph in the place of the model."""

import time
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request, Response
from pydantic import ConfigDict, Field
from pydantic_core import to_json

from stepwire.engine.spec import Result
from stepwire.errors import StepwireError, UsageError
from stepwire.files.handle import File
from stepwire.graph.settings import Settings
from stepwire.headless.server import bodies, chat_chores, replies
from stepwire.headless.server.errors import status_of
from stepwire.headless.server.web import (
    error_json,
    error_response,
    event_stream,
    json_response,
    order_from,
    read_body,
    result_for,
    sent_event,
)
from stepwire.runs.hosting.chat_messages import ChatMessage, EarlierMessage, text_and_files
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.speaking import settled_speech, speech_of
from stepwire.runs.hosting.uploads import decoded_file, is_data_url
from stepwire.values import Json
from stepwire.values.messages import message, role_of

# OpenAI's clients repeat a request after a 5xx, and would only find the same run again.
_FINAL = {"x-should-retry": "false"}


class ChatRequest(Settings):
    """Other fields of OpenAI's request are accepted and have no effect: the graph sets its own."""

    model_config = ConfigDict(extra="ignore")

    model: str | None = Field(None, description="The name of a graph. With only one served, any name will do.")
    messages: list[dict[str, Json]] = Field(min_length=1)
    stream: bool | None = False
    stream_options: dict[str, Json] | None = None
    n: int | None = Field(1, ge=1, le=1)
    user: str | None = Field(None, description="Tells apart two people whose chats are word for word the same.")
    inputs: dict[str, Json] = Field({}, description="The graph's other inputs.")
    conversation: bodies.Conversation | None = Field(
        None, description="The server then keeps the history, and only the last message is read."
    )


def add_routes(app: FastAPI, host: Host) -> None:
    started = int(time.time())
    models = {
        graph.name: {"id": graph.name, "object": "model", "created": started, "owned_by": "stepwire"}
        for graph in host.graphs
    }

    @app.get("/v1/models")
    async def list_models() -> Response:
        return json_response({"object": "list", "data": list(models.values())})

    @app.get("/v1/models/{name}")
    async def get_model(name: str) -> Response:
        return json_response(models[host.graphs.find(name).name])

    @app.post("/v1/chat/completions", openapi_extra=bodies.request_body(ChatRequest.model_json_schema()))
    async def complete_chat(request: Request) -> Response:
        """OpenAI's chat completions. The last message answers the chat's open question, or else starts a run."""
        body = await read_body(request, ChatRequest)
        graph = host.graphs.find(body.model if len(host.graphs) > 1 else None)
        if (chore := chat_chores.chore_answer(body.messages, request.headers)) is not None:
            return _chore_response(chore, graph.name, bool(body.stream))
        conversation = body.conversation or chat_chores.conversation_in(request.headers)
        turn = await host.chats.receive(order_from(request, graph, body.inputs, conversation), _last_message(body))
        run = turn.run
        head = {"id": f"chatcmpl-{run}", "created": int(time.time()), "model": graph.name}
        headers = {"Location": f"/runs/{run}", "X-Request-Id": run}
        if body.stream:
            with_usage = bool((body.stream_options or {}).get("include_usage"))
            reply = replies.StreamedReply(host, turn)
            return event_stream(_chunks(host, run, reply, head, with_usage), headers)
        speech = speech_of(host, run)
        try:
            result = await result_for(request, host, run)
            answer = message("assistant", replies.reply_to(await settled_speech(speech), result, turn))
        except StepwireError as error:
            return error_response(status_of(error), str(error), headers | _FINAL)
        choices = [{"index": 0, "message": answer, "finish_reason": "stop"}]
        completion = head | {"object": "chat.completion", "choices": choices, "usage": _usage(result)}
        return json_response(completion | {"stepwire": replies.as_seen_from_chat(result)}, headers=headers)


def _chore_response(answer: str, model: str, stream: bool) -> Response:
    head = {"id": "chatcmpl-chore", "created": int(time.time()), "model": model}
    choice = {"index": 0, "finish_reason": "stop", "delta" if stream else "message": message("assistant", answer)}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    completion = head | {"object": "chat.completion" + ".chunk" * stream, "choices": [choice], "usage": usage}

    async def chunks() -> AsyncIterator[bytes]:
        yield sent_event(to_json(completion)) + sent_event(b"[DONE]")

    return event_stream(chunks()) if stream else json_response(completion)


def _last_message(body: ChatRequest) -> ChatMessage:
    messages = [sent for sent in body.messages if role_of(sent) not in ("system", "developer")]
    if not messages or role_of(messages[-1]) != "user":
        raise UsageError("The last message should have the role 'user'.")
    # The graph has its own instructions and tools, so a client's system and tool messages are left out.
    earlier = [
        EarlierMessage(role, *_content(sent))
        for sent in messages[:-1]
        if (role := role_of(sent)) and role != "tool" and sent.get("content")
    ]
    return ChatMessage(*_content(messages[-1]), earlier, body.user)


def _content(sent: dict[str, Json]) -> tuple[str, list[File]]:
    """Its text and its files. Unlike `messages.text_of`, this refuses what it would have to leave out."""
    return text_and_files(sent.get("content"), _attachment)


def _attachment(part: Json) -> File:
    match part:
        case {"image_url": {"url": url} | (str() as url)} if is_data_url(url):
            return decoded_file(url, None, None, "An image")
        case {"file": {"file_data": data} as file}:
            return decoded_file(data, file.get("filename"), None, "A file")
        case {"input_audio": {"data": data, "format": str() as suffix}}:
            return decoded_file(data, f"audio.{suffix}", None, "A recording")
    raise UsageError(
        "A message's content should be text, or parts that hold their own bytes: an image with a data: URL, or a file "
        "with file_data. No address is fetched, and no file id is known."
    )


async def _chunks(
    host: Host, run: str, reply: replies.StreamedReply, head: dict[str, Json], with_usage: bool
) -> AsyncIterator[bytes]:
    def chunk(**fields: Json) -> bytes:
        return sent_event(to_json(head | {"object": "chat.completion.chunk"} | fields))

    def delta(finish: str | None = None, **said: str) -> list[Json]:
        return [{"index": 0, "delta": said, "finish_reason": finish}]

    yield chunk(choices=delta(role="assistant", content=""))
    try:
        async for piece in reply.pieces():
            yield chunk(choices=delta(content=piece))
        result = await host.settled(run)
        if rest := reply.rest(result):
            yield chunk(choices=delta(content=rest))
    except StepwireError as error:
        yield sent_event(to_json(error_json(status_of(error), str(error))))
        return
    yield chunk(choices=delta("stop"), stepwire=replies.as_seen_from_chat(result))
    if with_usage:
        yield chunk(choices=[], usage=_usage(result))
    yield sent_event(b"[DONE]")


def _usage(result: Result) -> dict[str, Json]:
    usage = result.usage
    counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    return counts | {"total_tokens": usage.tokens, "prompt_tokens_details": {"cached_tokens": usage.cached_tokens}}
