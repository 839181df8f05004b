"""The OpenAI Agents SDK, which has no client of its own for Anthropic's protocol."""

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from work import KEY, MODELS, QUESTION, measure, price


def make(protocol, address, streamed):
    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel(MODELS[protocol], AsyncOpenAI(base_url=f"{address}/v1", api_key=KEY))
    agent = Agent(name="desk", model=model, tools=[function_tool(price)])

    async def whole():
        return (await Runner.run(agent, QUESTION)).final_output

    async def tokens():
        events = Runner.run_streamed(agent, QUESTION).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return "".join(one.delta for one in raw if one.type == "response.output_text.delta")

    return tokens if streamed else whole


measure(make)
