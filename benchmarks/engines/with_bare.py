"""No engine at all: what the machine itself charges for a commit, a thread or a task."""

import asyncio
import sqlite3
from queue import SimpleQueue
from threading import Thread

import work


def on_a_thread(function):
    asked, answered = SimpleQueue(), SimpleQueue()

    def serve():
        while True:
            answered.put(function(asked.get()))

    def call(value):
        asked.put(value)
        return answered.get()

    Thread(target=serve, daemon=True).start()
    return call


def loop(folder, size, record=False, blocking=False, **_):
    add = on_a_thread(work.add_one) if blocking else work.add_one
    if record:
        database = sqlite3.connect(folder / "bare.sqlite", isolation_level=None)
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE answers (n)")

    def run():
        n = 0
        while n < size:
            n = add(n)
            if record:
                database.execute("INSERT INTO answers VALUES (?)", (n,))
        return n

    return run


def fan_out(folder, size):
    async def run():
        return len(await asyncio.gather(*(work.wait(0.05) for _ in range(size))))

    return lambda: asyncio.run(run())
