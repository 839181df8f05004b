"""The work that every engine's nodes do."""

import asyncio


def add_one(n: int) -> int:
    return n + 1


async def add_one_async(n: int) -> int:
    return n + 1


def message(n: int) -> dict:
    return {"role": "user", "content": f"{n:08} " + "lorem ipsum " * 83}


async def message_async(n: int) -> dict:
    return message(n)


async def wait(seconds: float) -> float:
    await asyncio.sleep(seconds)
    return seconds
