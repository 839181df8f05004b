"""The cards in which models' answers stand side by side."""

from dataclasses import dataclass

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QSizePolicy

from stepwire.debug.trials import Outcome
from stepwire.engine.calls import Usage
from stepwire.engine.events import Progress
from stepwire.errors import duration
from stepwire.journal.diff import readable
from stepwire.journal.trace import TracedStep
from stepwire.values import Json
from stepwire.values.updates import REMOVE
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.forms import Assist
from stepwire_studio.forms.base import column, line, small, small_button
from stepwire_studio.richtext import Page, Span, aside, write_markdown
from stepwire_studio.settings.models import ModelPicker

_NARROWEST = 270
_REDRAW_MILLISECONDS = 60
_MOST_SHOWN = 50_000
_MOST_REASONING = 600


@dataclass
class Trial:
    """One prompt sent to one model, and what has come of it so far."""

    settings: dict[str, Json]
    model: str
    """Empty for the default model."""
    values: str
    """Where its values came from, in words."""
    text: str = ""
    reasoning: str = ""
    progress: Progress | None = None
    outcome: Outcome | None = None


class _Card(QFrame):
    def __init__(self, name: str) -> None:
        super().__init__()
        widgets.set_role(self, "card")
        self.setMinimumWidth(_NARROWEST)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)  # Cards share the width evenly.
        self.page = Page(name)
        self.page.document().setDocumentMargin(2)
        self.page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.figures = small()
        self.column = column(self)
        self.column.setContentsMargins(10, 10, 10, 10)
        self.column.addWidget(self.page, 1)
        theme.events.changed.connect(self.redraw)

    def redraw(self) -> None:
        raise NotImplementedError


class RecordedCard(_Card):
    """What the chosen step gave in its run, to judge the others by."""

    def __init__(self) -> None:
        super().__init__("Recorded answer")
        self._step: TracedStep | None = None
        self._title = widgets.ElidedLabel("", "strong")
        self.column.insertLayout(0, heading := line(widgets.Glyph("history"), self._title, grow=1, spacing=6))
        heading.setContentsMargins(2, 5, 0, 5)
        self.column.addWidget(self.figures)

    def show_step(self, step: TracedStep | None) -> None:
        self._step = step if step and step.ended is not None else None
        self.setVisible(self._step is not None)
        self.redraw()

    def redraw(self) -> None:
        if not (step := self._step):
            return
        models = [answer.value.get("model") for answer in step.answers() if isinstance(answer.value, dict)]
        self._title.setText(" · ".join(filter(None, ("Recorded", *models[-1:]))))
        self.figures.setText(figures(step.working_seconds or 0, step.usage))
        with self.page.rewritten():
            if step.error:
                self.page.say(Span(step.error["message"][:_MOST_SHOWN], "danger"))
            elif isinstance(step.result, str):
                write_markdown(self.page, step.result[:_MOST_SHOWN])
            else:
                self.page.say(Span(readable(wording.pruned(step.result, _MOST_SHOWN)[0]), mono=True))


class ModelCard(_Card):
    """A model and its trials, of which the latest is shown until the user goes back to another."""

    keep_wanted = Signal(object)
    removal_wanted = Signal()

    def __init__(self, model: str) -> None:
        super().__init__("Answer")
        self.trials: list[Trial] = []
        self._shown = 0
        self._draft: dict[str, Json] = {}
        self.picker = ModelPicker(Assist())
        self.picker.name_for_readers("Model to try")
        self.picker.set_value(model or REMOVE)
        self.picker.edited.connect(self.redraw)
        self.remover = small_button("close", "Remove this model", self.removal_wanted.emit)
        self._bar = QProgressBar()
        self._about = widgets.ElidedLabel(role="muted")
        self._earlier = small_button("chevron-left", "The try before", lambda: self._go(-1))
        self._later = small_button("chevron-right", "The try after", lambda: self._go(1))
        self._keep = QPushButton(theme.icon("check", "success"), "Keep", autoDefault=False)
        self._keep.setToolTip(widgets.tooltip("Give the node the prompt and the model that made this answer."))
        self._keep.clicked.connect(lambda: self.keep_wanted.emit(self.trial))
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self.redraw)
        self.column.insertLayout(0, line(self.picker, self.remover))
        self.column.addWidget(self._bar)
        self.column.addWidget(self.figures)
        self.column.addLayout(line(self._earlier, self._later, self._about, self._keep, grow=2, spacing=2))
        self.redraw()

    @property
    def model(self) -> str:
        return self.picker.field.text().strip()

    @property
    def trial(self) -> Trial | None:
        return self.trials[self._shown] if self.trials else None

    def begin(self, trial: Trial) -> None:
        self._shown = len(self.trials)
        self.trials.append(trial)
        self.redraw()
        self.page.follow_end()

    def compare_with(self, draft: dict[str, Json]) -> None:
        """Say so if the answer is to another prompt than this one."""
        self._draft = draft
        self._describe()

    def redraw_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def redraw(self) -> None:
        trial = self.trial
        outcome = trial.outcome if trial else None
        self._describe()
        self._keep.setHidden(trial is None)
        self._keep.setEnabled(bool(outcome and outcome.reply))
        self._bar.setHidden(trial is None or outcome is not None)
        self.figures.setText(figures(outcome.seconds, outcome.usage) if outcome and outcome.seconds else "")
        if trial and not outcome:
            self._show_progress(trial.progress)
        self.figures.setHidden(not self.figures.text())
        with self.page.rewritten(keep_place=True):
            if trial:
                _write_trial(self.page, trial)
            else:
                self.page.say(Span("Press Try to see this model's answer here.", "muted"))

    def _go(self, by: int) -> None:
        self._shown += by
        self.redraw()

    def _describe(self) -> None:
        words = []
        if trial := self.trial:
            words += [f"Try {self._shown + 1} of {len(self.trials)}"] * (len(self.trials) > 1)
            words += [trial.model or "default model"] * (trial.model != self.model)
            words += ["earlier prompt"] * (trial.settings != self._draft)
            words.append(f"on {trial.values}")
        self._about.setText(" · ".join(words))
        self._about.setToolTip(widgets.tooltip(self._about.text()))
        for button, has_more in ((self._earlier, self._shown > 0), (self._later, self._shown < len(self.trials) - 1)):
            button.setEnabled(has_more)
            button.setHidden(len(self.trials) < 2)

    def _show_progress(self, progress: Progress | None) -> None:
        self._bar.setRange(0, 1000 if progress and progress.done < progress.total else 0)
        if progress:
            self._bar.setValue(int(1000 * progress.done / (progress.total or 1)))
            self.figures.setText(wording.progress_line(progress))


def _write_trial(page: Page, trial: Trial) -> None:
    outcome = trial.outcome
    reply = outcome.reply if outcome else None
    if reasoning := trial.reasoning.strip():
        page.say(aside("Thinking: " + "…" * (len(reasoning) > _MOST_REASONING) + reasoning[-_MOST_REASONING:]))
    if text := (reply["text"] if reply else trial.text)[:_MOST_SHOWN]:
        if text.lstrip().startswith("{"):
            page.say(Span(text, mono=True))
        else:
            write_markdown(page, text)
    for call in reply.get("tool_calls", ()) if reply else ():
        with page.card():
            page.say(Span(f"Would call {call['name']}", strong=True), aside("  Nothing is called from here."), above=0)
            page.say(Span(call["arguments"][:_MOST_SHOWN], mono=True))
    if outcome and outcome.fault:
        page.say(Span(outcome.fault[:_MOST_SHOWN], "warning" if reply else "danger"), above=8)


def figures(seconds: float, usage: Usage | None) -> str:
    parts = [duration(seconds)]
    if usage and usage.tokens:
        cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
        parts.append(f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out")
        parts.append("free" if usage.cost == 0 else wording.money(usage.cost))
    return " · ".join(parts)
