"""With no checkpointer."""

from langchain.agents import create_agent
from work import KEY, MODELS, QUESTION, measure, price


def make(protocol, address, streamed):
    if protocol == "openai":
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model=MODELS[protocol], base_url=f"{address}/v1", api_key=KEY)
    else:
        from langchain_anthropic import ChatAnthropic

        model = ChatAnthropic(model=MODELS[protocol], base_url=address, api_key=KEY, max_tokens=1000)
    agent, asked = create_agent(model, [price]), {"messages": [("user", QUESTION)]}

    async def whole():
        return (await agent.ainvoke(asked))["messages"][-1].text

    async def tokens():
        stream = agent.astream(asked, stream_mode="messages")
        return "".join([message.text async for message, _ in stream if message.type != "tool"])

    return tokens if streamed else whole


measure(make)
