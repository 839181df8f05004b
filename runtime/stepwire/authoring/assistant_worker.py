"""The process in which the studio runs the Assistant. It is a debug worker with three more requests."""

from pathlib import Path

from stepwire.authoring.assistant import Assistant, Focus, Outcome
from stepwire.authoring.draft import Draft
from stepwire.debug import worker
from stepwire.values import Json


class AssistantWorker(worker.Worker):
    _assistant: Assistant

    def __init__(self) -> None:
        super().__init__()
        self.allowed += ("assist", "trust", "outcome")

    async def assist(
        self,
        request: str,
        history: list[Json],
        graph: Json,
        path: Path,
        is_saved: bool,
        powers: list[str],
        focus: Focus,
    ) -> str:
        """Start a run of the Assistant. `powers` are those that the user has allowed."""
        self._assistant = Assistant(Draft(graph, path, is_saved, powers), focus)
        return self._execute(await self._assistant.start(request, history), None)

    def trust(self, powers: list[str]) -> None:
        self._assistant.draft.allowed = set(powers)

    def outcome(self) -> Outcome:
        return self._assistant.outcome()


if __name__ == "__main__":
    worker.main(AssistantWorker)
