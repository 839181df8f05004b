"""The values that fill the prompt in: those that a recorded step saw, or typed ones."""

import asyncio
from collections.abc import Collection
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from stepwire.debug.origins import state_at
from stepwire.debug.timeline import Moment, lineage
from stepwire.errors import Failure, UsageError
from stepwire.files import scratch
from stepwire.journal.trace import TracedStep
from stepwire.values import Json
from stepwire_studio import widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import discard, line, small_button
from stepwire_studio.forms.inputs import InputsForm
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.forms.simple import Combo

_MOST_LISTED = 1000
"""Steps in the list, around the one that the workbench opened on."""
_LARGEST_TYPED = 200_000
_OF_AN_ITEM: dict[str, Json] = {
    "item": {"description": "One item of the list."},
    "index": {"type": "integer", "default": 0, "description": "Its place in the list, from 0."},
}


class Values(QWidget):
    """The widget chooses where the values come from. `page` is the form for typed ones, for the owner to place."""

    changed = Signal()

    def __init__(self, view: RunView, address: str, step: TracedStep | None) -> None:
        super().__init__()
        self._view, self._address = view, address
        self._run = view.run if step else view.base
        self._declared = view.document.graph.mapped("state") | _OF_AN_ITEM
        self._typed: dict[str, Json] = dict(view.setup.inputs)
        self._kept_files: dict[str, Json] = {}
        self._names: Collection[str] = ()
        self._form: InputsForm | None = None
        self.page = Scroller()
        self.page.column.addWidget(widgets.label("Values", "strong"))
        self.page.setMinimumWidth(240)
        self.page.hide()
        self._steps, first = self._steps_to_offer(step or view.step)
        self._choice = Combo()
        self._choice.setAccessibleName("Values from")
        self._choice.setFixedWidth(440)
        self._choice.addItems([*map(self._label, self._steps), "Typed values"])
        self._choice.setMaxVisibleItems(20)
        self._choice.setCurrentIndex(first)
        self._choice.currentIndexChanged.connect(self._chosen)
        self._back = small_button("chevron-left", "The step before", lambda: self._move(-1))
        self._on = small_button("chevron-right", "The step after", lambda: self._move(1))
        self.setLayout(line(widgets.label("Values from", "muted"), self._choice, self._back, self._on, grow=1))
        self.recorded: dict[str, Json] = {}
        """The state at the chosen step, or at the one chosen last."""
        self._chosen()

    @property
    def step(self) -> TracedStep | None:
        """None while the values are typed."""
        number = self._choice.currentIndex()
        return self._steps[number] if number < len(self._steps) else None

    @property
    def own_step(self) -> TracedStep | None:
        """The chosen step, if it is one of this node."""
        return self.step if self.step and self._is_own(self.step) else None

    @property
    def label(self) -> str:
        return wording.step_path(self.step.step) if self.step else "typed values"

    @property
    def fault(self) -> str:
        """Why the typed values cannot be used yet, or nothing."""
        return next(iter(self._form.faults().values()), "") if self._form else ""

    def check(self) -> None:
        """Raises that fault, with the cursor in its field."""
        if self._form:
            self._form.check()

    async def state(self, names: Collection[str]) -> dict[str, Json]:
        """For a prompt that reads these names. A typed value that is still missing is stood in for by its name."""
        self._names = names
        self._show_form()
        if not self._form:
            return self.recorded
        state, typed, faults = dict(self.recorded), self._form.value, self._form.faults()
        for name, key in self._form.keys.items():
            value = typed.get(name)
            if key.takes_files:
                state[name] = [] if name in faults else await self._kept(value)
            else:
                state[name] = f"‹{name}›" if name in faults else value
        return state

    def _is_own(self, step: TracedStep) -> bool:
        return self._run is not self._view.run or self._view.address(step) == self._address

    def _steps_to_offer(self, in_view: TracedStep | None) -> tuple[list[TracedStep], int]:
        """The node's steps and items, then another node's that is in view. Also the number of the one to begin with."""
        if not (run := self._run):
            return [], 0
        visits = run.timeline.steps_of(self._view.path_in_run(self._address))
        steps = [one for visit in visits for one in [child for child in visit.children if child.is_item] or [visit]]
        steps = [step for step in steps if step.status != "skipped"]
        first = len(steps) - 1
        if in_view and run is self._view.run:
            around = [step for step in lineage(in_view) if step.is_item or step is in_view.node_step]
            places = {step.step: number for number, step in enumerate(steps)}
            inside = (child.step for child in in_view.children[:1])
            found = next((places[name] for name in (*(step.step for step in around), *inside) if name in places), None)
            if found is not None:
                first = found
            elif self._view.address(in_view).rpartition("/")[0] == self._address.rpartition("/")[0]:
                steps.append(in_view.node_step)
        start = max(0, min(first - _MOST_LISTED // 2, len(steps) - _MOST_LISTED))
        return steps[start : start + _MOST_LISTED], max(first - start, 0)

    def _label(self, step: TracedStep) -> str:
        name = wording.step_path(step.step)
        if not self._is_own(step):
            return f"The state after {name}"
        outcome = wording.one_line(step.result, 60) if step.status == "finished" else step.status
        return f"{name}  →  {outcome}"

    def _move(self, by: int) -> None:
        self._choice.setCurrentIndex(self._choice.currentIndex() + by)

    def _chosen(self) -> None:
        if self._run and (step := self.step):
            self.recorded = state_at(self._run.trace, Moment(step, not self._is_own(step) and step.ended is not None))
        elif self.recorded:  # Typing begins from the step that was chosen, so that one value can be varied.
            self._typed |= {name: value for name, value in self.recorded.items() if _can_be_typed(value)}
        number = self._choice.currentIndex()
        for button, has_more in ((self._back, number > 0), (self._on, number < len(self._steps) - 1)):
            button.setEnabled(has_more)
            button.setHidden(len(self._steps) < 2)
        self._drop_form()
        self.changed.emit()

    def _show_form(self) -> None:
        names = [] if self.step else sorted(name for name in self._names if _can_be_typed(self.recorded.get(name)))
        if names != (list(self._form.keys) if self._form else []):
            self._drop_form()
            if names:
                self._form = InputsForm({name: self._declared.get(name, {}) for name in names})
                self._form.offer(self._typed)
                self._form.edited.connect(self._edited)
                self.page.column.addWidget(self._form)
        self.page.setVisible(bool(names))

    def _drop_form(self) -> None:
        discard(self._form)
        self._form = None

    def _edited(self, values: dict[str, Json]) -> None:
        self._typed |= values
        self.changed.emit()

    async def _kept(self, value: Json) -> Json:
        """File values in place of paths."""
        if isinstance(value, list):
            return [await self._kept(item) for item in value]
        if isinstance(value, str) and value not in self._kept_files:
            try:
                self._kept_files[value] = await asyncio.to_thread(scratch().keep, Path(value))
            except Failure as failure:
                raise UsageError(failure.message) from None
        return self._kept_files[value] if isinstance(value, str) else value


def _can_be_typed(value: Json) -> bool:
    return wording.pruned(value, _LARGEST_TYPED)[1]
