"""What the evaluation is made of, at a glance: cases, variants, scores, and how it is run."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from stepwire.errors import UsageError, counted
from stepwire.evaluation.file import MAX_REPEATS
from stepwire.evaluation.guesses import likely_rule
from stepwire.evaluation.results import Options
from stepwire.evaluation.wording import percent
from stepwire.values import digest
from stepwire.values.updates import REMOVE
from stepwire_studio import widgets
from stepwire_studio.canvas import text
from stepwire_studio.evaluation import wording
from stepwire_studio.evaluation.cases import Cases
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.evaluation.score_dialog import ask_score
from stepwire_studio.evaluation.stand_ins import ask_stand_ins
from stepwire_studio.evaluation.variant_dialog import ask_model, ask_variant
from stepwire_studio.forms import Assist, Field
from stepwire_studio.forms.base import column, discard, line, link, small_button
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.forms.simple import NumberEditor

Command = Callable[[], object]

_MOST_TILES = 50


class Tile(QPushButton):
    def __init__(self, icon: str, title: str, about: str, remove: Command | None) -> None:
        super().__init__()
        widgets.set_role(self, "tile")
        self.setAccessibleName(title)
        self.setToolTip(widgets.tooltip(f"{title}\n{about}"))
        self.setFixedHeight(46)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        lines = column(words := QWidget(), 0)
        lines.addWidget(widgets.ElidedLabel(title, "strong"))
        lines.addWidget(subtitle := widgets.ElidedLabel(about, "muted"))
        subtitle.setFont(text.font(11))
        remover = small_button("close", f"Remove {title}", remove) if remove else None
        self.setLayout(row := line(widgets.Glyph(icon), words, remover, grow=1, spacing=8))
        row.setContentsMargins(10, 6, 6, 6)


class Sidebar(Scroller):
    options_changed = Signal()
    cases_wanted = Signal()
    check_wanted = Signal()

    def __init__(self, draft: Draft, cases: Cases) -> None:
        super().__init__()
        self._draft, self._cases, self._call = draft, cases, draft.window.commands.call
        self._tiles: list[Tile] = []
        self._memory_key = f"evaluations/{digest(str(draft.path))}"
        self._case_tiles = self._section("Cases", {"Add a table…": cases.add_table, "Add a case…": cases.add_case})
        trying = {"Other settings…": partial(ask_variant, draft), "Another model…": partial(ask_model, draft)}
        self._variant_tiles = self._section("Variants", trying)
        self._score_tiles = self._section("Scores", {"Add a score…": self.add_score})
        running = self._section("Running", {})
        self._repeats = self._number(running, "Repeats", "1", "How often each case is run, to find unstable ones.")
        self._budget = self._number(running, "Budget in $", "None", "It stops here. Evaluate again to carry on.")
        self._calls = self._number(running, "Most calls", "None", "The same for calls to models, whatever they cost.")
        self._repeats.field.editingFinished.connect(partial(self._call, self._keep_repeats))
        for name, editor in (("budget", self._budget), ("calls", self._calls)):
            editor.set_value(editor.from_text(kept) if (kept := self._remembered(name)) else REMOVE)
            editor.edited.connect(partial(self._remember, name, editor))
        self._stand_ins = link("", partial(self._call, partial(ask_stand_ins, draft)), "drama-masks")
        running.addWidget(self._stand_ins)
        running.addWidget(link("Keep as a check for CI…", self.check_wanted.emit, "check-decagram-outline"))
        draft.changed.connect(self._refresh)
        cases.changed.connect(self._refresh)
        self._refresh()

    def options(self) -> Options:
        """They are the user's own, and no part of the file. Raises UsageError."""
        budget, calls = (None if one.value is REMOVE else one.value for one in (self._budget, self._calls))
        if budget is not None and not (isinstance(budget, int | float) and budget >= 0):
            raise UsageError("The budget is a number of US dollars, such as 0.50.")
        if calls is not None and not (isinstance(calls, int) and calls >= 0):
            raise UsageError("Most calls is a whole number, such as 200.")
        return Options(budget=budget, max_calls=calls)

    async def add_score(self) -> None:
        cases = self._cases.all
        await ask_score(self._draft, cases, None, None if self._draft.file.scores else likely_rule(cases))

    def _section(self, title: str, offers: Mapping[str, Command]) -> QVBoxLayout:
        """Gives the place for its tiles."""
        section, tiles = column(spacing=2), column(spacing=5)
        section.addWidget(widgets.label(title.upper(), "section"))
        section.addSpacing(3)
        section.addLayout(tiles)
        links = [link(words, partial(self._call, command)) for words, command in offers.items()]
        section.addLayout(line(*links, QWidget(), grow=len(links)))
        self.column.addLayout(section)
        return tiles

    def _number(self, layout: QVBoxLayout, title: str, placeholder: str, hint: str) -> NumberEditor:
        layout.addWidget(Field(title, editor := NumberEditor(Assist(), placeholder), hint, terse=True))
        editor.setFixedWidth(90)
        return editor

    def _remembered(self, name: str) -> str:
        return str(self._draft.window.memory.value(f"{self._memory_key}/{name}", ""))

    def _remember(self, name: str, editor: NumberEditor, *_: object) -> None:
        self._draft.window.memory.setValue(f"{self._memory_key}/{name}", editor.field.text())
        self.options_changed.emit()

    def _keep_repeats(self) -> None:
        repeats = 1 if self._repeats.value is REMOVE else self._repeats.value
        if not (isinstance(repeats, int) and 1 <= repeats <= MAX_REPEATS):
            self._refresh()
            raise UsageError(f"Repeats is a whole number from 1 to {MAX_REPEATS}.")
        if repeats != self._draft.file.repeats:
            self._draft.set(repeats=repeats if repeats > 1 else None)

    def _refresh(self) -> None:
        draft, file, cases = self._draft, self._draft.file, self._cases
        while self._tiles:
            discard(self._tiles.pop())
        for name in draft.tables[:_MOST_TILES]:
            about = "Reading…" if (count := cases.count_in(name)) is None else counted(count, "case")
            remove = partial(cases.remove_table, name)
            self._add(self._case_tiles, "table-large", Path(name).name, about, self.cases_wanted.emit, remove)
        if own := len(draft.entries) - len(draft.tables):
            about = counted(own, "case")
            self._add(self._case_tiles, "playlist-edit", "In the evaluation", about, self.cases_wanted.emit, None)
        for name, variant in list(draft.variants.items())[:_MOST_TILES]:
            icon = "creation-outline" if variant.model else "tune" if variant.nodes else "graph-outline"
            remove_variant = partial(self._remove_variant, name) if file.variants else None
            about = wording.variant_text(variant)
            self._add(self._variant_tiles, icon, name, about, partial(ask_variant, draft, name), remove_variant)
        for name, rule in list(file.scores.items())[:_MOST_TILES]:
            bar = f"At least {percent(file.require[name])} · " if name in file.require else ""
            icon, about = wording.SCORE_KINDS[rule.kind][2], bar + wording.rule_text(rule)
            edit, remove = partial(self._edit_score, name), partial(draft.set_score, name, name, REMOVE)
            self._add(self._score_tiles, icon, name, about, edit, remove)
        self._repeats.set_value(file.repeats if file.repeats > 1 else REMOVE)
        count = len(file.mocks) + len(file.answers)
        self._stand_ins.setText(f"Mocks and answers ({count})…" if count else "Mocks and answers…")

    def _add(
        self, place: QVBoxLayout, icon: str, title: str, about: str, edit: Command, remove: Command | None
    ) -> None:
        tile = Tile(icon, title, about, partial(self._call, partial(self._remove, title, remove)) if remove else None)
        tile.clicked.connect(lambda: self._call(edit))
        self._tiles.append(tile)
        place.addWidget(tile)

    def _remove(self, title: str, remove: Command) -> None:
        remove()
        self._draft.window.notify(f"Removed {title} from the evaluation.", "success", {"Undo": self._draft.undo})

    def _remove_variant(self, name: str) -> None:
        self._draft.set_variants({other: variant for other, variant in self._draft.variants.items() if other != name})

    async def _edit_score(self, name: str) -> None:
        await ask_score(self._draft, self._cases.all, name)
