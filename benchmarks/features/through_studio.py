"""The real window, off screen, with its child process. A time runs until the window has the result, and has painted."""

import asyncio
from contextlib import AsyncExitStack

import qasync
from debugger import Bench, wait
from features.through_python import record
from features.workloads import timed
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import stepwire
from stepwire.journal.store import default_journal
from stepwire_studio import evaluation
from stepwire_studio.debugger import stored
from stepwire_studio.statistics.view import StatisticsView


def _agree():
    """Presses the first button of a dialog, if one is open."""
    if dialog := QApplication.activeModalWidget():
        QTest.keyClick(dialog, Qt.Key.Key_Return)


class Driver(AsyncExitStack):
    def __init__(self, folder, jobs):
        super().__init__()
        self.bench, self.job = Bench(folder), None
        self.application = QApplication([])
        self.application.setQuitOnLastWindowClosed(False)
        self.callback(lambda: self.job and self.bench.window.close_without_asking())

    def new_loop(self):
        return qasync.QEventLoop(self.application)

    async def _open(self, job):
        if self.job is not job:
            old, self.job = self.job and self.bench.window.tab, job
            await self.bench.open(job.path.stem, job.document)
            if old:
                self.bench.window.remove_tab(old)
        return self.bench.window, self.bench.parts, self.bench.view

    async def _until(self, begin, condition):
        begin()
        await wait(condition)
        self.bench.window.repaint()

    async def _new_run(self, begin, status="finished"):
        view, old = self.bench.view, self.bench.view.run
        await self._until(begin, lambda: view.run and view.run is not old and (not view.run.going or view.run.waiting))
        assert view.run.waiting or view.run.status == status, view.run.trace.ended

    async def _say(self, text):
        field = self.bench.parts.panels["chat"].field
        field.setText(text)
        await self._new_run(lambda: QTest.keyClick(field, Qt.Key.Key_Return))
        await wait(lambda: not self.bench.view.busy)

    async def record(self, job, count):
        await asyncio.to_thread(asyncio.run, record(job, count))

    async def run(self, job):
        window, _, view = await self._open(job)
        await wait(lambda: not view.busy and window.action("run.start").isEnabled())
        return await timed(self._new_run(window.action("run.start").trigger))

    async def chat(self, job, messages=None):
        window, parts, _ = await self._open(job)
        window.action("run.new_conversation").trigger()
        window.show_dock("chat")
        await wait(lambda: hasattr(parts.panels["chat"], "field"))
        return sum([await timed(self._say(text)) for text in messages or job.sentences()])

    async def stream(self, job):
        return await self.chat(job, ["Go"])

    async def answer(self, job):
        await self.run(job)
        runner, view = self.bench.parts.runner, self.bench.view

        async def answer_all():
            while view.run.going:
                for question in list(view.run.waiting):
                    await runner.answer(view, question["step"], "yes")
                    await wait(lambda asked=question: asked not in view.run.waiting)
                await asyncio.sleep(0.001)
            assert view.run.status == "finished", view.run.trace.ended

        return await timed(answer_all())

    async def reply(self, job):
        return await self.chat(job, ["Go"])

    async def evaluate(self, job):
        window, _, _ = await self._open(job)
        window.open(job.evaluation)
        page = evaluation.of(window).evaluations[-1]

        def is_at_rest():
            return page.results.is_settled and not (page.is_evaluating or page.is_planning)

        async def evaluate_afresh():
            page.start(fresh=True)
            await wait(lambda: page.results.is_running or _agree())
            await self._until(lambda: None, is_at_rest)
            assert page.results.cells_done == 2 * job.size, window.banners.texts

        await asyncio.sleep(0.2)
        await wait(is_at_rest)
        return await timed(evaluate_afresh())

    async def list_questions(self, job):
        _, parts, _ = await self._open(job)
        run = (await asyncio.to_thread(stepwire.run, job.path)).run
        seconds = await timed(self._until(parts.inbox.reload_soon, lambda: parts.inbox.total == job.size))
        default_journal().delete(run)
        await self._until(parts.inbox.reload_soon, lambda: not parts.inbox.total)
        return seconds

    async def rerun(self, job):
        await self.run(job)
        await wait((action := self.bench.window.action("debug.rerun")).isEnabled)
        return await timed(self._new_run(action.trigger))

    async def trace(self, job):
        await self.run(job)
        run = self.bench.view.run.id
        self.bench.view.show(None)
        return await timed(self._new_run(lambda: self.bench.parts.open_run(run)))

    async def diff(self, job):
        runs = [await self.run(job) and self.bench.view.run.id for _ in range(2)]
        hub, panel = self.bench.parts.hub, self.bench.parts.panels["compare"]

        async def compare():
            old, loaded = panel.comparison, await asyncio.gather(*map(stored.load, runs))
            await self._until(lambda: hub.compare_wanted.emit(*loaded), lambda: panel.comparison is not old)

        return await timed(compare())

    async def list_runs(self, job):
        window, parts, _ = await self._open(job)
        window.show_dock("timeline")
        await asyncio.sleep(0.1)
        (panel := parts.panels["history"]).listing.entries = ()
        return await timed(self._until(lambda: window.show_dock("history"), lambda: panel.summaries))

    async def statistics(self, job):
        view = StatisticsView((await self._open(job))[0])
        seconds = await timed(self._until(view.show, view.board.isVisible))
        view.close()
        return seconds
