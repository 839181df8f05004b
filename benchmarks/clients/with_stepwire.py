"""Every run is recorded."""

import os
from pathlib import Path

from work import KEY, MODELS, QUESTION, measure

import stepwire


def make(protocol, address, streamed):
    base = f"{address}/v1" if protocol == "openai" else address
    os.environ.update({f"{protocol.upper()}_API_BASE": base, f"{protocol.upper()}_API_KEY": KEY})
    graph, model = stepwire.load(Path(__file__).with_name("graph.json")), f"{protocol}/{MODELS[protocol]}"

    async def whole():
        return (await stepwire.arun(graph, {"question": QUESTION}, model=model)).outputs["answer"]

    async def tokens():
        async with stepwire.stream(graph, {"question": QUESTION}, model=model) as run:
            return "".join([event.text async for event in run if isinstance(event, stepwire.events.Token)])

    return tokens if streamed else whole


if __name__ == "__main__":
    measure(make)
