"""`stepwire serve`, on loopback."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack, closing

from features.outside import HOOK_SECRET
from features.workloads import timed
from pages import send
from server import Server

from stepwire.engine.spec import new_run_id
from stepwire.journal.store import Journal


async def read(request):
    async with request as response:
        assert response.status == 200, await response.text()
        return await (response.json() if response.content_type == "application/json" else response.text())


async def post(http, path, status="finished", **body):
    result = await read(http.post(path, json=body))
    assert result["status"] == status, result
    return result


class Driver(AsyncExitStack):
    def __init__(self, folder, jobs):
        super().__init__()
        self.folder, self.paths, self.observing = folder, [str(job.path) for job in jobs], None
        self.dropped = Counter()

    async def __aenter__(self):
        self.http = await self._serve()

    async def _serve(self, *options):
        server = Server(["-m", "stepwire", "serve", *self.paths, *options, "--port"], self.folder)
        await server.start(STEPWIRE_SECRET_HOOK=HOOK_SECRET)
        self.callback(server.process.wait)
        self.callback(server.process.terminate)
        return await self.enter_async_context(server.session())

    def _say(self, job, text, **more):
        body = {"model": job.path.stem, "messages": [{"role": "user", "content": text}], **more}
        return timed(read(self.http.post("/v1/chat/completions", json=body)))

    async def record(self, job, count):
        await asyncio.gather(*(self.run(job) for _ in range(count)))

    async def run(self, job):
        return await timed(post(self.http, "/runs", graph=job.path.stem))

    async def stream(self, job):
        return await self._say(job, "Go", stream=True)

    async def chat(self, job):
        conversation = new_run_id()
        return sum([await self._say(job, text, conversation=conversation) for text in job.sentences()])

    async def answer(self, job):
        result = await post(self.http, "/runs", "waiting", graph=job.path.stem)
        answers = {one["step"]: "yes" for one in result["waiting"]}
        return await timed(post(self.http, f"/runs/{result['run']}/answers", answers=answers))

    async def reply(self, job):
        return await self._say(job, "Go", stream=True)

    async def list_questions(self, job):
        result = await post(self.http, "/runs", "waiting", graph=job.path.stem)
        seconds = await timed(read(self.http.get("/questions", params={"limit": job.size})))
        await read(self.http.post(f"/runs/{result['run']}/cancel"))
        return seconds

    async def visit(self, job):
        address, thread = f"/g/{job.path.stem}/agent", new_run_id()
        return sum([await timed(read(send(self.http, {}, thread, text, address))) for text in job.sentences()])

    async def deliver(self, job):
        async def one(text):
            headers = {"X-Webhook-Secret": HOOK_SECRET, "Idempotency-Key": new_run_id()}
            async with self.http.post(f"/hooks/{job.path.stem}/order", json={"note": text}, headers=headers) as sent:
                assert sent.status == 202, await sent.text()

        return await timed(asyncio.gather(*map(one, job.sentences())))

    async def drop(self, job):
        """It includes the wait for the folder's next listing."""
        started, mark = time.perf_counter(), new_run_id()
        for number, text in enumerate(job.sentences()):
            (self.folder / job.path.stem / f"{mark}-{number}.txt").write_text(f"{text} {mark} {number}", "utf-8")
        self.dropped[job.path] += job.size
        with closing(Journal(self.folder / "runs.sqlite")) as journal:
            while len(journal.runs(search=job.path.name, status="finished")) < self.dropped[job.path]:
                await asyncio.sleep(0.05)
        return time.perf_counter() - started

    async def trace(self, job):
        result = await post(self.http, "/runs", graph=job.path.stem)
        return await timed(read(self.http.get(f"/runs/{result['run']}/events")))

    async def list_runs(self, job):
        return await timed(read(self.http.get("/runs")))

    async def observed(self, job):
        self.observing = self.observing or await self._serve("--log", str(self.folder / "log"), "--otel")
        return await timed(post(self.observing, "/runs", graph=job.path.stem))
