"""Where each served chat was left, when its run came to wait. `runs.hosting.chats` says what that is for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.journal.store import Journal

_OF_RUN = "run = (SELECT number FROM runs WHERE id = ?)"


class ChatWait(NamedTuple):
    chat: str
    """The chat's key."""
    run: str
    step: str | None
    """The question that the person was asked. None if they were told to wait for an operator."""
    line: str
    """What that reply ended with."""
    said: int
    """How many of the run's messages they have been given."""
    opened_by: str | None = None
    """The mark of the request that got that reply, if its client may repeat it."""
    closed_by: str | None = None
    """The same for the request that went on from here, and empty if that had none. None while the chat is here."""


class ChatWaits:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def find(self, chats: Sequence[str], repeated: str | None) -> list[ChatWait]:
        """Newest first: those that are open, and those that a `repeated` request has closed."""
        among = "chat IN (SELECT value FROM json_each(?)) AND (closed_by IS NULL OR closed_by = ?)"
        return self._select(among, to_json(chats).decode(), repeated)

    def of_run(self, run: str) -> ChatWait | None:
        return next(iter(self._select(f"{_OF_RUN} AND closed_by IS NULL", run)), None)

    def open(self, wait: ChatWait) -> None:
        """It takes the place of the run's earlier one."""
        with self._journal.transaction():
            self.close(wait.run, None, answered=False)
            insert = "INSERT INTO chat_waits SELECT ?1, number, ?3, ?4, ?5, ?6, ?7 FROM runs WHERE id = ?2"
            self._journal.rows(insert, *wait)

    def close(self, run: str, mark: str | None, *, answered: bool) -> None:
        """It keeps its step only if the request `answered` that, so that a repeat of the request can tell."""
        update = f"""UPDATE chat_waits SET closed_by = ?, step = CASE WHEN ? THEN step END
            WHERE {_OF_RUN} AND closed_by IS NULL"""
        self._journal.rows(update, mark or "", answered, run)

    def _select(self, where: str, *values: object) -> list[ChatWait]:
        query = f"""SELECT chat, id, step, line, said, opened_by, closed_by FROM chat_waits JOIN runs ON number = run
            WHERE {where} ORDER BY chat_waits.rowid DESC"""
        return [ChatWait(*row) for row in self._journal.rows(query, *values)]
