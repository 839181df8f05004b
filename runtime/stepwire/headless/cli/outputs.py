"""A run's outputs at the command line: saving its files, and saying what the user might otherwise miss."""

from __future__ import annotations

import os
from hashlib import file_digest
from itertools import count
from pathlib import Path

from stepwire.engine.events import UNRECORDED, CallEnded, Event, RunEnded, StepEnded
from stepwire.errors import Failure, UsageError
from stepwire.files import Holder
from stepwire.files.handle import File
from stepwire.headless import console
from stepwire.home import writing
from stepwire.journal.store import default_journal
from stepwire.journal.warnings import warning_in
from stepwire.telemetry.watch import Watchable
from stepwire.values import Json, as_text
from stepwire.values.files import FileValue, described, is_file, with_files_replaced


def saving_folder(folder: Path | None) -> Path | None:
    """Checked before anything runs. It is made absolute, since a tool may change the current folder."""
    if folder is not None and any(part.exists() and not part.is_dir() for part in (folder, *folder.parents)):
        raise UsageError(f"--save needs a folder, and {folder} cannot be one.")
    return folder and folder.absolute()


def with_files_saved(outputs: dict[str, Json], run: str, folder: Path | None) -> dict[str, Json]:
    """Given a folder, the outputs have the path of a copy there in place of each file."""
    if folder is None:
        return outputs
    return {name: with_files_replaced(value, lambda file: _saved(file, run, folder)) for name, value in outputs.items()}


def _saved(file: FileValue, run: str, folder: Path) -> str | FileValue:
    """Nothing is overwritten: where another file has the name, the copy's name is made longer."""
    holder = Holder.of_process() if Holder.of_process().has(file) else Holder.of_run(run)  # The first, if unrecorded.
    try:
        content = File(holder.path(file), file["name"])
    except Failure as failure:
        console.tell(f"Not saved: {failure.message}")
        return file
    first = folder / content.name
    with writing(first):
        folder.mkdir(parents=True, exist_ok=True)
        # A batch may give thousands of files one name, and its digest finds a free one at once.
        marked = first.with_stem(f"{first.stem}-{file['sha256'][:8]}")
        others = (marked.with_stem(f"{marked.stem}-{number}") for number in count(2))
        path = next(one for some in ([first, marked], others) for one in some if _is_free_for(file, one))
    return str(path if path.exists() else content.save(path))


def _is_free_for(file: FileValue, path: Path) -> bool:
    """Whether nothing is there, or this very content."""
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as present:
        return path.stat().st_size == file["size"] and file_digest(present, "sha256").hexdigest() == file["sha256"]


def output_text(value: Json) -> str:
    """A file is shown by its name and size."""
    return described(value) if is_file(value) else as_text(value)


class Notices:
    """Gathers what a finished run would otherwise hide: its warnings, and outputs that a skipped join cost."""

    def __init__(self) -> None:
        self._places: dict[str, str] = {}
        """By warning, the step that first gave it."""

    @property
    def warnings(self) -> list[str]:
        return [f"{step}: {text}" if step else text for text, step in self._places.items()]

    def watch(self, run: Watchable, *, recorded: bool = True) -> None:
        """A recorded run is read back only if it skipped a step. One that is not must be kept in memory."""
        program, name = run.program, run.spec.id
        kept: list[Event] = []
        # A resumed run does not tell again what it skipped before.
        skipped = getattr(run, "resumed", True)
        has_joins = any(len(wires) > 1 for one in program.family.values() for wires in one.plan.incoming)

        def hear(event: Event) -> None:
            nonlocal skipped
            if has_joins and not recorded and type(event) not in UNRECORDED:
                kept.append(event)
            if isinstance(event, StepEnded | CallEnded) and (warning := warning_in(event)):
                self._places.setdefault(warning.text, event.step)
            if type(event) is StepEnded:
                skipped = skipped or event.status == "skipped"
            elif type(event) is RunEnded and event.status == "finished" and skipped and has_joins:
                from stepwire.journal.skips import missed_outputs
                from stepwire.journal.trace import Trace

                for missed in missed_outputs(Trace(program, default_journal().open(name).events if recorded else kept)):
                    self._places.setdefault(str(missed), "")

        run.listen(hear)

    def tell(self) -> None:
        for warning in self.warnings:
            console.tell(f"Warning: {warning}")
