"""Runs a graph's tests in a process of their own, lists the results, and opens a failure in the debugger."""

import json
from pathlib import Path
from typing import TypedDict

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QHeaderView, QSplitter, QTreeWidgetItem, QVBoxLayout

from stepwire.child_process import python_command
from stepwire.values.requests import Question
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored, wording
from stepwire_studio.debugger.docks.panel import Panel, plain_list
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, link, rule
from stepwire_studio.richtext import Page, Span, aside
from stepwire_studio.richtext import link as text_link

_MOST_LINES = 200


class Outcome(TypedDict):
    """A line of `stepwire test --json`."""

    name: str
    path: str
    passed: bool
    failures: list[str]
    diff: str
    run: str | None
    step: str | None


class TestsPanel(Panel):
    empty = "flask-outline", "No results yet", "Choose Test › Save This Run as a Test, and then Test › Run the Tests."

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.outcomes: list[Outcome] = []
        self._graph_path: Path | None = None
        self._listed: object = None
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._finished)
        hub.window.closing.connect(self._end)
        can_run = hub.when(lambda view: not view.document.read_only and not self.running)
        hub.window.add_action(
            Action("run.tests", "Run the Tests", self._run, "Test", "Ctrl+Shift+T", "flask-outline", can_run)
        )

    @property
    def running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def has_content(self, view: RunView) -> bool:
        return view.path == self._graph_path

    def build(self, layout: QVBoxLayout) -> None:
        self.headline, self._graph = widgets.ElidedLabel("", "strong"), widgets.ElidedLabel("", "muted")
        again = link("Run again", self.hub.window.action("run.tests").trigger, "replay")
        self.rows, self.sheet = plain_list("Test results", 1), Page("The selected test")
        self.rows.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.rows.currentItemChanged.connect(self._describe)
        self.rows.itemActivated.connect(lambda: self.hub.attempt(self._open))
        self.sheet.followed.connect(self.hub.attempt)
        halves = QSplitter(childrenCollapsible=False)
        halves.addWidget(self.rows)
        halves.addWidget(self.sheet)
        halves.setSizes([180, 380])
        layout.addLayout(header(self.headline, self._graph, again, grow=1))
        layout.addWidget(rule())
        layout.addWidget(halves, 1)

    def fill(self, view: RunView) -> None:
        failed = sum(not outcome["passed"] for outcome in self.outcomes)
        passed = f"{len(self.outcomes) - failed:,} passed"
        self.headline.setText("Running…" if self.running else f"{failed:,} failed, {passed}" if failed else passed)
        self._graph.setText(view.document.title)
        if self._listed is not self.outcomes:
            self._listed = self.outcomes
            self.rows.clear()
        for outcome in self.outcomes[self.rows.topLevelItemCount() :]:
            look = wording.look_of("finished" if outcome["passed"] else "failed")
            name = outcome["name"].removeprefix(f"{view.document.title}.")
            item = QTreeWidgetItem(self.rows, [f"Test {name}" if name.isdigit() else name])
            item.setIcon(0, theme.icon(look.icon, look.color))
            current = self._current()
            if not current or (current["passed"] and not outcome["passed"]):
                self.rows.setCurrentItem(item)

    def _current(self) -> Outcome | None:
        place = self.rows.currentIndex().row()
        return self.outcomes[place] if 0 <= place < len(self.outcomes) else None

    def _describe(self) -> None:
        outcome, sheet = self._current(), self.sheet
        with sheet.rewritten():
            if not outcome:
                return
            if outcome["run"]:
                again = [] if outcome["passed"] else [Span("     "), text_link("Record again", self._record_again)]
                sheet.say(text_link("Open in the debugger", self._open, strong=True), *again)
            if outcome["passed"]:
                sheet.say(aside("Passed: the same requests, path and outputs, with no model or tool called."), above=5)
            for failure in outcome["failures"][:_MOST_LINES]:
                sheet.say(
                    Span(wording.one_line(failure.replace("it with --update", "it again"), 600), "danger"), above=5
                )
            if outcome["diff"]:
                with sheet.card():
                    for text in outcome["diff"].split("\n", _MOST_LINES)[:_MOST_LINES]:
                        wash = {"-": "danger", "+": "success"}.get(text[:1], "")
                        sheet.say(Span(text[:1000] or " ", mono=True, wash=wash), above=0)

    async def _open(self) -> None:
        if (outcome := self._current()) and outcome["run"]:
            await stored.open_run(self.hub, outcome["run"], outcome["step"])

    async def _record_again(self) -> None:
        if (outcome := self._current()) and not self.running:
            text = "The calls that changed are made for real, and the test is rewritten. A side effect asks first."
            if await dialogs.ask(self.hub.window, "Record this test again?", text, ["Record", "Cancel"]) == "Record":
                await self._run(outcome)

    async def _run(self, updated: Outcome | None = None) -> None:
        """All the graph's tests, or one that is to be recorded again."""
        from stepwire.headless.testing import find_tests

        view, window = self.hub.front, self.hub.window
        if (view.document.modified or not view.document.path) and not await window.save(view.tab):
            return
        if view.tab.storage.would_overwrite():  # The tests run the file, and what the user trusts is the document.
            raise EditError(f"{view.path.name} has changed on disk. Reload it or save over it, then run the tests.")
        if not find_tests(view.path):
            raise EditError("This graph has no tests yet. Run it, then choose Test › Save This Run as a Test.")
        if await window.confirm_trust(view.tab):
            self._graph_path = view.path
            self.outcomes = [one for one in self.outcomes if updated and one is not updated]
            which = [updated["path"], "--update", "--ask"] if updated else [str(view.path)]
            program, *words = python_command("stepwire", "test", *which, "--json", "--record")
            self._process.start(program, words)
            self.hub.window.show_dock("tests")
            self.refresh()

    def _read(self) -> None:
        while self._process.canReadLine():
            said = json.loads(bytes(self._process.readLine().data()))
            if "question" in said:
                self.hub.window.spawn(self._answer(said["question"]))
            else:
                self.outcomes.append(said)
        self.refresh()

    async def _answer(self, question: Question) -> None:
        """The command waits for a line. Closing its input instead refuses, and leaves the test as it was."""
        window, step, prompt = self.hub.window, wording.step_path(question["step"]), question["prompt"]
        labels = wording.approval_labels("test")
        answers: dict[str, str | None]
        if set(question["choices"]) == labels.keys():
            title, text = f"Call {step} for real?", "The test has no recorded answer for this call."
            answers = {labels[choice]: choice for choice in ("no", "all", "yes")}
        else:
            title, text = f"{step} asks", "The recorded answer was given to something else."
            answers = {"Stop recording": None} | {choice: choice for choice in question["choices"]}
        if "schema" in question or "schema" in question.get("call", ()):
            from stepwire_studio.debugger.questions.window import ask_alone

            answer = await ask_alone(self.hub, title, question)
        elif question["choices"]:
            answer = answers.get(await dialogs.ask(window, title, text, list(answers), prompt.splitlines()) or "")
        else:
            answer = await dialogs.ask_text(window, title, prompt)
        if answer is None:
            self._process.closeWriteChannel()
        else:
            self._process.write(f"{answer}\n".encode())

    def _finished(self, code: int) -> None:
        if code and not self.outcomes:
            said = bytes(self._process.readAllStandardError().data()).decode(errors="replace").strip()
            self.hub.window.notify(f"The tests could not run. {said[-600:]}", "error")
        self.hub.window.refresh_actions()
        self.hub.runs_changed.emit()
        self.refresh()

    def _end(self) -> None:
        self._process.blockSignals(True)
        self._process.kill()
        self._process.waitForFinished()
