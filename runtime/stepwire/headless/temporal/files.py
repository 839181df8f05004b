"""Carries a run's files between machines that share no disk, through Temporal itself.

A file is cut into pieces, which are held as large values are (see `references`), under the name of the run's workflow.
Only a machine on which the run holds a file sends it. So finding a file there also shows that the run was given it.
"""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Iterable
from itertools import count
from tempfile import TemporaryFile

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from stepwire.files import Holder
from stepwire.files.shelf import shelf
from stepwire.headless.temporal.references import PIECE_BYTES, fetch_piece, hold_piece
from stepwire.headless.temporal.wire import workflow_id
from stepwire.values.files import files_in

_AT_ONCE = 8


class FileCarrier:
    def __init__(self, plain: Client, queue: str) -> None:
        """`plain` is a client without the codec for large values."""
        self._plain, self._queue = plain, queue

    async def send(self, run: str, value: object) -> None:
        """The files in a value that the run holds here."""
        await self._send(run, {file["sha256"] for file in files_in(value) if Holder.of_run(run).has(file)})

    async def send_all(self, run: str) -> None:
        await self._send(run, Holder.of_run(run).sizes())

    async def fetch(self, run: str, value: object) -> None:
        """The files in a value that the run lacks here. One that was never sent stays out of its reach."""
        holder = Holder.of_run(run)
        for digest in {file["sha256"] for file in files_in(value) if not holder.has(file)}:
            with TemporaryFile() as content:
                found = hashlib.sha256()
                for number in count():
                    if (piece := await self._piece(run, digest, number)) is None:
                        break
                    content.write(piece)
                    found.update(piece)
                    if len(piece) < PIECE_BYTES:
                        break
                if piece is not None and found.hexdigest() == digest:
                    content.seek(0)
                    await asyncio.to_thread(holder.keep, content)

    async def _send(self, run: str, digests: Iterable[str]) -> None:
        """A file's last piece is shorter than the others, and may be empty."""
        for digest in digests:
            with shelf().path(digest).open("rb") as content:
                numbers = range(shelf().path(digest).stat().st_size // PIECE_BYTES + 1)
                for start in numbers[::_AT_ONCE]:
                    pieces = {_name(run, digest, n): content.read(PIECE_BYTES) for n in numbers[start:][:_AT_ONCE]}
                    owner = workflow_id(run)
                    await asyncio.gather(*(hold_piece(self._plain, self._queue, owner, *one) for one in pieces.items()))

    async def _piece(self, run: str, digest: str, number: int) -> bytes | None:
        try:
            return await fetch_piece(self._plain, _name(run, digest, number))
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None


def _name(run: str, digest: str, number: int) -> str:
    return f"{workflow_id(run)}/file/{digest}/{number}"
