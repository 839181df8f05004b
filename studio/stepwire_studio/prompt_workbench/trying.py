"""The workbench's requests to the child process."""

import itertools
from collections.abc import Callable, Iterable

from stepwire.debug.child import Child
from stepwire.debug.protocol import TrialNews
from stepwire.debug.trials import Case, Outcome
from stepwire.engine.calls import Usage
from stepwire.engine.events import Progress
from stepwire.values.messages import Message
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.prompt_workbench.answers import Trial

_numbers = itertools.count()
"""Never repeated, since a process outlives the workbench that used it."""


class Trier:
    """It borrows a process from the debugger, with whatever model that has loaded, until it is closed."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._borrowed: Child | None = None
        self._under_way: dict[int, tuple[Trial, Callable[[], None]]] = {}

    @property
    def _child(self) -> Child:
        if not (self._borrowed and self._borrowed.connected):
            self.close()
            self._borrowed = self._hub.take_child()
            self._borrowed.on_trying = self._take_news
        return self._borrowed

    def close(self) -> None:
        if child := self._borrowed:
            self._borrowed, child.on_trying = None, lambda news: None
            self._hub.give_back(child, spoilt=bool(self._under_way))

    async def render(self, case: Case) -> list[Message]:
        messages: list[Message] = await self._child.request("render_prompt", case=case)
        return messages

    async def count_tokens(self, messages: list[Message]) -> int:
        return int(await self._child.request("count_tokens", messages=messages))

    async def run(self, trial: Trial, case: Case, changed: Callable[[], None]) -> None:
        """Fill the trial in, and call `changed` as its answer streams."""
        child, number = self._child, next(_numbers)
        self._under_way[number] = trial, changed
        try:
            reply, fault, seconds, usage = await child.request("try_prompt", trial=number, case=case, model=trial.model)
        finally:
            del self._under_way[number]
        trial.outcome = Outcome(reply, fault, seconds, usage and Usage(*usage))

    def stop(self, trials: Iterable[Trial]) -> None:
        wanted = set(map(id, trials))
        if numbers := [number for number, (trial, _) in self._under_way.items() if id(trial) in wanted]:
            self._hub.window.spawn(self._child.request("stop_trials", numbers=numbers))

    def _take_news(self, news: TrialNews) -> None:
        if found := self._under_way.get(news["trial"]):
            trial, changed = found
            trial.progress = Progress(*news["progress"]) if "progress" in news else None
            if "token" in news:
                _, text, is_reasoning = news["token"]
                if not text:  # A retry begins the answer again.
                    trial.text = trial.reasoning = ""
                elif is_reasoning:
                    trial.reasoning += text
                else:
                    trial.text += text
            changed()
