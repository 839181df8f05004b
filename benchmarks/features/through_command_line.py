"""The `stepwire` command. A time is the whole process, with the loading of any library, model or server."""

import subprocess
import sys
import time
from contextlib import AsyncExitStack

from features.through_python import finished, record

import stepwire
from stepwire.journal.store import default_journal


def command(*words, typed=""):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "stepwire", *words], input=typed.encode(), capture_output=True)
    assert done.returncode == 0, (words, done.stderr)
    return time.perf_counter() - started


class Driver(AsyncExitStack):
    record = staticmethod(record)

    def __init__(self, folder, jobs):
        super().__init__()
        self.folder = folder

    async def run(self, job):
        return command("run", job.path)

    async def stream(self, job):
        return command("run", job.path, "-i", "message=Go", "--events")

    async def chat(self, job):
        return command("chat", job.path, typed="\n".join(job.sentences()))

    async def answer(self, job):
        result = await stepwire.arun(job.path)
        return command("resume", result.run, *(f"--answer={one['step']}=yes" for one in result.waiting))

    async def reply(self, job):
        return command("chat", job.path, typed="Go")

    async def list_questions(self, job):
        result = await stepwire.arun(job.path)
        seconds = command("questions")
        default_journal().delete(result.run)
        return seconds

    async def evaluate(self, job):
        return command("eval", job.evaluation, "--fresh")

    async def import_flow(self, job):
        return command("import", job.path.with_suffix(".yml"), "-o", self.folder / "imported")

    async def rerun(self, job):
        return command("rerun", await finished(stepwire.arun(job.path)))

    async def trace(self, job):
        return command("trace", await finished(stepwire.arun(job.path)), "--json")

    async def diff(self, job):
        return command("diff", *[await finished(stepwire.arun(job.path)) for _ in range(2)])

    async def list_runs(self, job):
        return command("runs", "-n", "100")

    async def statistics(self, job):
        return command("stats")

    async def observed(self, job):
        return command("run", job.path, "--log", self.folder / "log", "--metrics", self.folder / "metrics", "--otel")
