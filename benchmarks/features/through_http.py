"""`stepwire serve`, on loopback."""

import asyncio
from contextlib import AsyncExitStack

from features.workloads import timed
from server import Server

from stepwire.engine.spec import new_run_id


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

    async def __aenter__(self):
        self.http = await self._serve()

    async def _serve(self, *options):
        server = Server(["-m", "stepwire", "serve", *self.paths, *options, "--port"], self.folder)
        await server.start()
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

    async def trace(self, job):
        result = await post(self.http, "/runs", graph=job.path.stem)
        return await timed(read(self.http.get(f"/runs/{result['run']}/events")))

    async def list_runs(self, job):
        return await timed(read(self.http.get("/runs")))

    async def observed(self, job):
        self.observing = self.observing or await self._serve("--log", str(self.folder / "log"), "--otel")
        return await timed(post(self.observing, "/runs", graph=job.path.stem))
