"""A loopback provider that speaks OpenAI's protocol and Anthropic's: python provider.py PORT [SECONDS A TOKEN]

It calls the first tool that it is offered, and then answers. Each token is an event, in an HTTP chunk of its own.
"""

import asyncio
import json
import sys

from aiohttp import web
from work import ANSWER, TOKENS

ARGUMENTS = {"ware": "rice"}
USAGE = {"prompt_tokens": 50, "completion_tokens": 300, "total_tokens": 350}
HEAD = {"id": "chatcmpl-0123456789", "created": 1760000000, "model": "gpt-4o-mini"}


def openai_whole(tool):
    call = {"id": "call_1", "type": "function", "function": {"name": tool, "arguments": json.dumps(ARGUMENTS)}}
    message = {"role": "assistant"} | ({"content": None, "tool_calls": [call]} if tool else {"content": ANSWER})
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    return HEAD | {"object": "chat.completion", "choices": [choice], "usage": USAGE}


def openai_events(tool):
    [choice], head = openai_whole(tool)["choices"], HEAD | {"object": "chat.completion.chunk"}
    calls = [{"tool_calls": [{"index": 0} | call]} for call in choice["message"].get("tool_calls", ())]
    deltas = [{"role": "assistant", "content": ""}, *(calls or ({"content": token} for token in TOKENS))]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    chunks = [*(head | {"choices": [one]} for one in choices), head | {"choices": [], "usage": USAGE}]
    return [*(f"data: {compact(chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]


def anthropic_whole(tool):
    use = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": ARGUMENTS}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": [use if tool else {"type": "text", "text": ANSWER}],
        "stop_reason": "tool_use" if tool else "end_turn",
        "usage": {"input_tokens": 50, "output_tokens": 300},
    }


def anthropic_events(tool):
    whole = anthropic_whole(tool)
    block = whole["content"][0] | ({"input": {}} if tool else {"text": ""})
    words = [{"type": "text_delta", "text": token} for token in TOKENS]
    deltas = [{"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}] if tool else words
    events = [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 300}},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {compact(event)}\n\n" for event in events]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def handler(whole, events, pause):
    made = {}

    async def handle(request):
        body = await request.json()
        answered = "tools" not in body or any(message["role"] == "assistant" for message in body["messages"])
        tool = None if answered else body["tools"][0].get("function", body["tools"][0])["name"]
        if not body.get("stream"):
            return web.json_response(whole(tool))
        if tool not in made:
            made[tool] = [event.encode() for event in events(tool)]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in made[tool]:
            await response.write(event)
            if pause:
                await asyncio.sleep(pause)
        return response

    return handle


if __name__ == "__main__":
    seconds = float(sys.argv[2]) if sys.argv[2:] else 0
    app = web.Application()
    app.router.add_post("/v1/chat/completions", handler(openai_whole, openai_events, seconds))
    app.router.add_post("/v1/messages", handler(anthropic_whole, anthropic_events, seconds))
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=4096, print=None, access_log=None)
