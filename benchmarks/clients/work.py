"""The job that every library is given: one tool call, then an answer of 300 tokens."""

import asyncio
import json
import sys
import time

QUESTION = "What does rice cost?"
TOKENS = [f"word{number} " for number in range(300)]
ANSWER = "".join(TOKENS).strip()
MODELS = {"openai": "gpt-4o-mini", "anthropic": "claude-haiku-4-5"}
KEY = "not-a-real-key-0123456789"
AT_ONCE = 20


async def price(ware: str) -> float:
    """Look up the price of a ware."""
    return 2.5


price.idempotent = True


def measure(make):
    """`make(protocol, address, streamed)` gives a function that makes one run and gives its answer.

    The arguments are the protocol, the address, `streamed` or `whole`, and for how many seconds to go on. Prints the
    time of the first answer, and the processor time of a run in all threads.
    """
    protocol, address, mode, seconds = sys.argv[1:]

    async def main():
        run = make(protocol, address, mode == "streamed")

        async def checked():
            assert (answer := (await run()).strip()) == ANSWER, answer

        async def keep_running(until):
            runs = 0
            while not runs or time.monotonic() < until:
                await checked()
                runs += 1
            return runs

        await checked()
        figures = {"answered": time.time()}
        if float(seconds):
            await asyncio.gather(*(checked() for _ in range(AT_ONCE)))
            began, until = time.process_time(), time.monotonic() + float(seconds)
            runs = sum(await asyncio.gather(*(keep_running(until) for _ in range(AT_ONCE))))
            figures["ms"] = 1000 * (time.process_time() - began) / runs
        print(json.dumps(figures))

    asyncio.run(main())
