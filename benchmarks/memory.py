"""Times long-term memory at 50,000 entries.

    python benchmarks/memory.py [ENTRIES]

Uses PostgreSQL if STEPWIRE_DATABASE is set. Entries are random sentences with a natural spread of word frequencies, a
tenth of them Chinese. Their vectors are random, since embedding them all would take minutes and a search reads every
vector whatever it holds. Each query is embedded by the real model, inside the timing.
"""

import asyncio
import itertools
import os
import random
import statistics
import string
import sys
import tempfile
import time
import uuid

import numpy as np

from stepwire.engine.calls import Call
from stepwire.services.dispatch import Services
from stepwire.services.memory.entries import with_terms
from stepwire.services.memory.service import space_of
from stepwire.services.models.embeddings import ENGLISH, embed
from stepwire.services.search.ranking import stored_vectors

REPEATS = 40
PLACE = {"scope": "shared", "collection": f"benchmark {uuid.uuid4()}"}

chance = random.Random(1)
WORDS = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(20_000)]
CHARACTERS = [chr(0x4E00 + number) for number in range(3_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def sentence(length, chinese=False):
    if chinese:
        return "".join(chance.choices(CHARACTERS, cum_weights=ZIPF[: len(CHARACTERS)], k=2 * length))
    return " ".join(["the", *chance.choices(WORDS, cum_weights=ZIPF, k=length)])


async def fill(services, count):
    memories, space = services.store.memories, space_of(PLACE)
    entries = [with_terms(f"k{n}", sentence(chance.randint(8, 40), n % 10 == 0)) for n in range(count)]
    await memories.put(space, entries)
    vectors = np.random.default_rng(1).normal(size=(count, (await embed(["warm"], ENGLISH)).shape[1]))
    await memories.keep_vectors(space, ENGLISH.model, dict(enumerate(map(stored_vectors, vectors), 1)))


async def milliseconds(services, request):
    call = Call("memory", {**PLACE, "limit": 5, "by": "both", "threshold": 0.0, **request}, "step", None)
    began = time.perf_counter()
    answer = await services.perform(call, lambda event: None)
    if answer.error:
        raise SystemExit(f"{request} gave {answer}")
    return (time.perf_counter() - began) * 1000


async def main(count):
    services = Services()
    await fill(services, count)
    search = {"op": "recall"}
    cases = {
        "Recall by meaning and words": lambda: [search | {"query": sentence(8)}],
        "Recall by words": lambda: [search | {"query": sentence(8), "by": "words"}],
        "Recall by words, in Chinese": lambda: [search | {"query": sentence(4, chinese=True), "by": "words"}],
        "Recall by key": lambda: [search | {"key": f"k{chance.randrange(count)}"}],
        "Remember": lambda: [{"op": "remember", "value": sentence(20)}],
        "Remember, then recall by meaning and words": lambda: [
            {"op": "remember", "value": sentence(20)},
            search | {"query": sentence(8)},
        ],
    }
    print(f"| {count:,} entries | First in a process, ms | Median, ms | 95th percentile, ms |\n|---|---|---|---|")
    for name, requests in cases.items():
        first, *rest = [sum([await milliseconds(services, one) for one in requests()]) for _ in range(REPEATS + 1)]
        print(f"| {name} | {first:.1f} | {statistics.median(rest):.1f} | {statistics.quantiles(rest, n=20)[-1]:.1f} |")
    await services.store.memories.forget(space_of(PLACE), None)
    await services.aclose()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["STEPWIRE_HOME"] = home
        asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000))
