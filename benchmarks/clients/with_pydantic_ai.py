from pydantic_ai import Agent
from work import KEY, MODELS, QUESTION, measure, price


def make(protocol, address, streamed):
    if protocol == "openai":
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        model = OpenAIChatModel(MODELS[protocol], provider=OpenAIProvider(base_url=f"{address}/v1", api_key=KEY))
    else:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        model = AnthropicModel(MODELS[protocol], provider=AnthropicProvider(base_url=address, api_key=KEY))
    agent = Agent(model, tools=[price])

    async def whole():
        return (await agent.run(QUESTION)).output

    async def tokens():
        async with agent.run_stream(QUESTION) as run:
            return "".join([text async for text in run.stream_text(delta=True)])

    return tokens if streamed else whole


measure(make)
