"""The Python API, in a process that stays."""

import asyncio
from contextlib import AsyncExitStack

from features.workloads import timed

import stepwire
from stepwire.engine.spec import new_run_id
from stepwire.journal.store import default_journal


async def finished(running):
    result = await running
    assert result.status == "finished", result
    return result.run


async def record(job, count):
    """Fills the journal, for any driver that shares it with this process."""
    graph = stepwire.load(job.path)
    await asyncio.gather(*(finished(stepwire.arun(graph)) for _ in range(count)))


@stepwire.flow
async def counting(size: int):
    n = 0
    while n < size:
        n = yield stepwire.step("tool", "add", tool="calculator", args={"expression": f"{n} + 1"})


class Driver(AsyncExitStack):
    def __init__(self, folder, jobs):
        super().__init__()
        self.folder = folder

    async def run(self, job, inputs=None, **options):
        return await timed(finished(stepwire.arun(job.path, inputs, **options)))

    async def stream(self, job):
        async def read():
            async with stepwire.stream(job.path, {"message": "Go"}) as run:
                texts = [event.text async for event in run if type(event) is stepwire.events.Token]
                assert len("".join(texts).split()) == job.size

        return await timed(read())

    async def chat(self, job):
        conversation = new_run_id()
        return sum([await self.run(job, {"message": text}, conversation=conversation) for text in job.sentences()])

    async def answer(self, job):
        result = await stepwire.arun(job.path)
        return await timed(finished(stepwire.aresume(result.run, {one["step"]: "yes" for one in result.waiting})))

    async def reply(self, job):
        return await self.run(job, {"message": "Go"})

    async def list_questions(self, job):
        result = await stepwire.arun(job.path)
        seconds = await timed(asyncio.to_thread(stepwire.questions))
        default_journal().delete(result.run)
        return seconds

    async def evaluate(self, job):
        return await timed(stepwire.aevaluate(job.evaluation, fresh=True))

    async def rerun(self, job):
        return await timed(finished(stepwire.arerun(await finished(stepwire.arun(job.path)))))

    async def trace(self, job):
        return await timed(asyncio.to_thread(stepwire.trace, await finished(stepwire.arun(job.path))))

    async def flow(self, job):
        return await timed(finished(stepwire.arun(counting, {"size": job.size})))

    async def observed(self, job):
        with stepwire.Telemetry(log=self.folder / "log", metrics=self.folder / "metrics", otel=True) as telemetry:
            return await self.run(job, telemetry=telemetry)
