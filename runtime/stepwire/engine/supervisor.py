"""How a debugger takes part in a run. This is all that the engine knows of debugging."""

from typing import Protocol

from stepwire.engine.step import Step
from stepwire.errors import Failure


class Supervisor(Protocol):
    """May hold a step for as long as it likes. It is not asked about steps that a resumed run only replays."""

    async def before(self, step: Step) -> None: ...

    async def after(self, step: Step) -> None:
        """The step has ended and written, and its branch has not moved on."""

    async def failed(self, step: Step, failure: Failure) -> bool:
        """The step of a node or an item is about to fail. True tries it again, with any `Run.edit`."""

    async def failed_for_good(self, step: Step, failure: Failure, handler: Step | None) -> None:
        """A limit or the wiring has caused a failure, which trying again cannot mend.

        `handler` is the innermost step whose error wire could take it.
        """
