"""The triggers of a graph file: what starts a run by itself, and how that event becomes the run's inputs."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from stepwire.graph.settings import Identifier, Seconds, Settings, setting
from stepwire.values import Json

TriggerKind = Literal["webhook", "cron", "folder"]
"""Each is also the setting that makes a trigger one of that kind."""

OWN_SETTINGS: dict[TriggerKind, tuple[str, ...]] = {
    "webhook": ("webhook",),
    "cron": ("cron", "timezone", "missed"),
    "folder": ("folder", "pattern", "subfolders", "existing", "quiet", "concurrency"),
}
EVENT_NAMES: dict[TriggerKind, dict[str, str]] = {
    "webhook": {"body": "what was sent", "headers": "by their names in lower case"},
    "cron": {"time": "when it was due", "date": "the day of that"},
    "folder": {"file": "the new file", "path": "its path in the folder"},
}
"""What a trigger's templates can read, each with a few words about it."""


class Webhook(Settings):
    secret: Identifier = setting(..., "The secret that a sender signs with, or sends.")
    id: str | None = setting(
        None,
        "The event's id, for a sender that puts none in a header. Deliveries with one id are one run.",
        template="value",
        title="Event id",
    )
    repeat_window: float = setting(
        3600, "Seconds for which an equal body with no id counts as a redelivery.", ge=0, le=86_400 * 30
    )


class Trigger(Settings):
    """Under `stepwire serve`, it starts a run for each event."""

    webhook: Webhook | None = setting(None, "A request to /hooks/GRAPH/NAME.")
    cron: str | None = setting(None, "A schedule: minute, hour, day of the month, month and day of the week.")
    timezone: str = setting("UTC", "The schedule's time zone, such as Europe/Paris.", title="Time zone")
    missed: Literal["latest", "all", "skip"] = setting(
        "latest", "Which of the times that passed while the server was down are made up for.", title="Missed times"
    )
    folder: str | None = setting(None, "A folder to watch for new files, relative to the graph file.", min_length=1)
    pattern: str = setting("*", "Only these files, such as *.pdf, *.jpg. Capitals make no difference.", title="Files")
    subfolders: bool = setting(False, "Also watch the folders in it.", title="Include subfolders")
    existing: bool = setting(
        False, "Also run for the files that are there when watching first begins.", title="Include existing files"
    )
    quiet: Seconds = setting(
        3, "Seconds for which a file must stay unchanged; three times that for text or CSV.", title="Quiet time"
    )
    concurrency: int = setting(1, "How many files are worked on at once.", ge=1, title="Files at once")
    when: str | None = setting(None, "Other events start no run.", template="expression", title="Only when")
    conversation: str | None = setting(None, "Runs with one id share history and memory.", template="value")
    inputs: dict[str, Json] = Field({}, description="The run's inputs.", json_schema_extra={"x-template": "value"})

    @property
    def kind(self) -> TriggerKind:
        return "webhook" if self.webhook else "folder" if self.cron is None else "cron"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in OWN_SETTINGS) != 1:
            raise ValueError("give one of webhook, cron and folder")
        for kind, settings in OWN_SETTINGS.items():
            if kind != self.kind and (stray := self.model_fields_set.intersection(settings[1:])):
                raise ValueError(f"{min(stray)} goes with {kind}, not with {self.kind}")
        return self
