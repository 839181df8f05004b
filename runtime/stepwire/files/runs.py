"""When a run that is not in the journal lets go of its files. One that is keeps them until it is deleted."""

from __future__ import annotations

from collections.abc import Callable

from stepwire.files.holders import RUN, Holder
from stepwire.files.shelf import DAY, shelf
from stepwire.values.files import files_in


def release_unrecorded(run: str, outputs: object) -> None:
    """Its outputs can still be read, for as long as this process lasts and at most a day."""
    holder = Holder.of_run(run)
    if holder.sizes():
        Holder.of_process().take(files_in(outputs), holder)
        holder.release()


def release_abandoned(is_recorded: Callable[[str], bool]) -> None:
    """For runs that crashed before they were recorded, and those of which a Temporal worker made only some calls."""
    idle = shelf().holders(RUN, idle=DAY)
    shelf().release(*(holder for holder in idle if not is_recorded(holder.removeprefix(RUN))))
    shelf().tidy()
