"""Keeps a long-lived server's part of the journal within an age and a size."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import StepwireError
from stepwire.journal.store import Journal
from stepwire.runs.hosting.host import Host

_SHORTEST_PAUSE, _PAUSE_BY_SIZE, _LONGEST_PAUSE = 1.0, 5.0, 600.0
_PAUSES_A_PRUNING = 20
"""So a huge journal takes at most a twentieth of a core."""

_log = logging.getLogger("stepwire")


class Retention(NamedTuple):
    seconds: float | None
    most_bytes: int | None

    async def keep(self, host: Host) -> None:
        """Prune now and then, until cancelled."""
        if self.seconds is None and self.most_bytes is None:
            return
        pause = _PAUSE_BY_SIZE if self.most_bytes is not None else _LONGEST_PAUSE
        pause = pause if self.seconds is None else max(min(self.seconds / 20, pause), _SHORTEST_PAUSE)
        while True:
            began = time.monotonic()
            try:
                await asyncio.to_thread(self._prune, host.ledger.journal.path, list(host.graphs.by_mark))
            except StepwireError as error:
                _log.warning("Old runs could not be deleted. %s", error)
            await asyncio.sleep(max(pause, _PAUSES_A_PRUNING * (time.monotonic() - began)))

    def _prune(self, path: Path, marks: list[str]) -> None:
        with closing(Journal(path)) as journal:  # The host's own is for the event loop's thread.
            journal.prune(self.seconds, self.most_bytes, marks)
