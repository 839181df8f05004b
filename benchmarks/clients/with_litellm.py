"""LiteLLM alone, making the same two calls with no engine around them."""

import os

from work import KEY, MODELS, QUESTION, measure

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True"
)  # Or it goes online.

PARAMETERS = {"type": "object", "properties": {"ware": {"type": "string"}}, "required": ["ware"]}
TOOLS = [{"type": "function", "function": {"name": "price", "description": "Look it up.", "parameters": PARAMETERS}}]
CALL = {"id": "toolu_1", "type": "function", "function": {"name": "price", "arguments": '{"ware": "rice"}'}}
MESSAGES = [
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "toolu_1", "content": "2.5"},
]


def make(protocol, address, streamed):
    import litellm

    options = {"model": f"{protocol}/{MODELS[protocol]}", "api_base": address, "api_key": KEY, "tools": TOOLS}

    async def ask(messages):
        reply = await litellm.acompletion(messages=messages, stream=streamed, **options)
        if streamed:
            return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
        return reply.choices[0].message.content

    async def run():
        await ask(MESSAGES[:1])
        return await ask(MESSAGES)

    return run


measure(make)
