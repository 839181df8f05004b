"""An evaluation's cases, and the ways to add, change and remove them.

A table's file is only ever read. Its rows are edited in a spreadsheet, or after copying them into the evaluation.
"""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, QUrl, Signal
from PySide6.QtGui import QDesktopServices

from stepwire.errors import UsageError, counted
from stepwire.evaluation.capture import Capture, path_from, row_of_turns, with_files_beside
from stepwire.evaluation.cases import TURNS
from stepwire.evaluation.file import COLUMN_KINDS, beside
from stepwire.evaluation.guesses import likely_rule, spare_columns
from stepwire.evaluation.protocol import TableHeader
from stepwire.evaluation.results import Case
from stepwire.graph.chat_binding import reply_output
from stepwire.values import Json, digest
from stepwire.values.files import files_in
from stepwire_studio import dialogs
from stepwire_studio.evaluation.case_dialog import EXPECTED, ask_case
from stepwire_studio.evaluation.columns_dialog import ask_columns
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.evaluation.process import Worker
from stepwire_studio.evaluation.score_dialog import ask_score
from stepwire_studio.forms.inputs import declared_inputs

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl")
TABLES = f"Tables ({' '.join(f'*{suffix}' for suffix in TABLE_SUFFIXES)});;All files (*)"


@dataclass
class _Table:
    version: str
    cases: list[Case]


class Cases(QObject):
    changed = Signal()

    def __init__(self, draft: Draft, worker: Worker) -> None:
        super().__init__(draft)
        self._draft, self._worker, self._window = draft, worker, draft.window
        self._tables: dict[str, _Table] = {}
        self.all: list[Case] = []
        """A row that is written in the evaluation is listed as it is, so that it can be mended if it does not fit."""
        self.entry_of: list[int] = []
        """For each case, its place among the draft's entries."""
        self._entries: object = None

    def count_in(self, table: str) -> int | None:
        return len(self._tables[table].cases) if table in self._tables else None

    async def read(self) -> None:
        """Read the tables that have changed. One that cannot be read has no cases, and the page's check says why."""
        for name in self._draft.tables:
            version = self._version(name)
            if name not in self._tables or self._tables[name].version != version:
                self._tables[name], self._entries = _Table(version, await self._cases_in(name)), None
        if self._entries != self._draft.entries:
            self._list()

    async def add_table(self, file: Path | None = None) -> None:
        draft = self._draft
        if not (
            file := file or await dialogs.choose_open(self._window, "Add a table of cases", TABLES, draft.path.parent)
        ):
            return
        if (name := path_from(draft.path, file)) in draft.tables:
            raise UsageError(f"{file.name} is among the cases already.")
        header = await self._worker.ask("header", TableHeader, source=draft.source, table=file)
        known = {one for one, title in draft.file.columns.items() if title in header.columns} | draft.file.inputs.keys()
        unmatched = [one for one in header.unmatched if one not in known]
        if (columns := await ask_columns(self._window, file, header.columns, unmatched) if unmatched else {}) is None:
            return
        draft.set_entries([*draft.entries, name], columns=draft.file.columns | columns)
        await self.read()
        if not draft.file.scores and (rule := likely_rule(self.all)):
            text = f"{file.name} has {counted(len(self.all), 'case')}. How should an answer be scored?"
            await ask_score(draft, self.all, None, rule, text)

    async def add_case(self) -> None:
        await self._add(await ask_case(self._draft, {}, spare_columns(self.all), "Add a case", "Add"))

    async def add_run(self, run: str) -> bool:
        """What the run gave is offered as what is expected."""
        draft, found = self._draft, await self._worker.ask("capture", Capture, run=run)
        await self.read()
        reply = reply_output(draft.program()) or next(iter(found.outputs), "")
        rules = [rule for rule in draft.file.scores.values() if rule.kind in COLUMN_KINDS]
        outputs = {rule.text: rule.output or (rule.text if rule.text in found.outputs else reply) for rule in rules}
        expected = {
            title: value
            for title, output in (outputs or {EXPECTED: reply}).items()
            if (value := found.outputs.get(output)) is not None and not any(files_in(value))
        }
        text = "What the run gave is filled in as expected. Correct it if it was wrong." if expected else ""
        row = await ask_case(draft, found.row | expected, spare_columns(self.all), "Add to the cases", "Add", text)
        await self._add(row)
        return row is not None

    async def edit(self, number: int) -> None:
        if not await self._made_editable([number]):
            return
        draft, old = self._draft, self._draft.entries[place := self.entry_of[number]]
        assert isinstance(old, dict)
        if (row := await ask_case(draft, old, spare_columns(self.all), "Change the case", "Save")) is not None:
            draft.reread()
            entries = list(draft.entries)
            is_still_there = entries[place : place + 1] == [old]  # Another program may have changed the file.
            entries[place : place + is_still_there] = [row]
            draft.set_entries(entries)

    async def remove(self, numbers: list[int]) -> None:
        if await self._made_editable(numbers):
            gone = {self.entry_of[number] for number in numbers}
            self._draft.set_entries([entry for place, entry in enumerate(self._draft.entries) if place not in gone])
            self._window.notify(f"Removed {counted(len(gone), 'case')}.", "success", {"Undo": self._draft.undo})

    def remove_table(self, name: str) -> None:
        self._draft.set_entries([entry for entry in self._draft.entries if entry != name])

    def open_table(self, name: str) -> None:
        """A stranger's evaluation could call any file a table, and the system would run one that is a program."""
        file = beside(self._draft.path, name)
        QDesktopServices.openUrl(QUrl.fromLocalFile(file if file.suffix.lower() in TABLE_SUFFIXES else file.parent))

    async def _cases_in(self, table: str) -> list[Case]:
        found: list[Case] = []
        with suppress(UsageError):
            await self._worker.tell(
                "table", lambda part: found.extend(part.cases), source=self._draft.source, name=table
            )
        return found

    async def _add(self, row: dict[str, Json] | None) -> None:
        if row is not None:
            draft = self._draft
            draft.reread()
            scores = draft.data.get("scores")
            if not scores and not draft.entries and EXPECTED in row and reply_output(draft.program()):
                scores = {"right": likely_rule([_as_case(row, 1, ())])}
            draft.set_entries([*draft.entries, row], scores=scores)

    async def _made_editable(self, numbers: list[int]) -> bool:
        draft = self._draft
        draft.reread()
        await self.read()
        entries = (draft.entries[self.entry_of[number]] for number in numbers)
        for name in dict.fromkeys(entry for entry in entries if isinstance(entry, str)):
            text = "Edit the table in your spreadsheet. Or copy its rows into the evaluation, to edit them here."
            buttons = ["Open the Table", "Copy the Rows", "Cancel"]
            choice = await dialogs.ask(self._window, f"This case is in {Path(name).name}", text, buttons)
            if choice == "Open the Table":
                self.open_table(name)
            if choice != "Copy the Rows":
                return False
            rows = [with_files_beside(_as_row(case, draft), draft.path) for case in self._tables[name].cases]
            draft.set_entries([row for entry in draft.entries for row in (rows if entry == name else [entry])])
            self._list()
        return True

    def _version(self, table: str) -> str:
        draft, file = self._draft, beside(self._draft.path, table)
        stamp = (file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None
        return digest(
            [stamp, declared_inputs(draft.graph.data), draft.file.sheet, draft.file.columns, draft.file.inputs]
        )

    def _list(self) -> None:
        self._entries, inputs = self._draft.entries, declared_inputs(self._draft.graph.data)
        self.all, self.entry_of = [], []
        for place, entry in enumerate(self._draft.entries):
            if isinstance(entry, dict):
                self.all.append(_as_case(entry, len(self.all) + 1, inputs))
            elif entry in self._tables:
                self.all += self._tables[entry].cases
            self.entry_of += [place] * (len(self.all) - len(self.entry_of))
        self.changed.emit()


def _as_case(row: dict[str, Json], number: int, inputs: Container[str]) -> Case:
    return Case("", str(number), row, [{name: value for name, value in row.items() if name in inputs}])


def _as_row(case: Case, draft: Draft) -> dict[str, Json]:
    """A table's row, with its turns and people's answers as the case dialog takes them."""
    aliases = set(draft.file.columns.values()) - draft.file.columns.keys()
    row = {
        title: value
        for title, value in case.row.items()
        if title not in aliases and title.lower() != TURNS and not title.lower().startswith("answers")
    }
    turns = row_of_turns(case.turns, None) if len(case.turns) > 1 else {}
    return row | turns | ({"answers": case.answers} if case.answers else {})
