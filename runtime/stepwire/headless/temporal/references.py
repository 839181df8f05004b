"""Keeps large values out of a run's history, which holds a reference in their place.

A value is compressed and cut into pieces, and each piece is the input of a small workflow named by its digest, which
stays open for as long as the run does. So values need no store besides Temporal, and are removed by its retention.
"""

from __future__ import annotations

import asyncio
import hashlib
import zlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from temporalio import activity, workflow
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.converter import PayloadCodec, SerializationContext, WithSerializationContext
from temporalio.service import RPCError, RPCStatusCode

INLINE_BYTES = 64_000
"""The most that the arguments of one activity or workflow take in a history."""
PIECE_BYTES = 500_000
_SMALL_BYTES = 1_000
_CHECK_EVERY = timedelta(days=1)
_COMPRESSED, _REFERENCE = b"stepwire/zlib", b"stepwire/reference"


class References(PayloadCodec, WithSerializationContext):
    def __init__(self, plain: Client, queue: str, owner: str = "") -> None:
        """`plain` is a client without this codec, and `owner` the id of the workflow that the values belong to."""
        self._plain, self._queue, self._owner = plain, queue, owner

    def with_context(self, context: SerializationContext) -> Self:
        return type(self)(self._plain, self._queue, getattr(context, "workflow_id", None) or "")

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        encoded, room = [], INLINE_BYTES
        for payload in payloads:
            if payload.ByteSize() > _SMALL_BYTES:
                data = payload.SerializeToString(deterministic=True)
                data = await asyncio.to_thread(zlib.compress, data, 1) if len(data) > room else zlib.compress(data)
                if len(data) <= room:
                    payload, room = Payload(metadata={"encoding": _COMPRESSED}, data=data), room - len(data)
                else:
                    pieces = (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))
                    names = await asyncio.gather(*map(self._keep, pieces))
                    payload = Payload(metadata={"encoding": _REFERENCE}, data="\n".join(names).encode())
            encoded.append(payload)
        return encoded

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        decoded = []
        for payload in payloads:
            encoding = payload.metadata.get("encoding")
            if encoding == _COMPRESSED:
                payload = Payload.FromString(zlib.decompress(payload.data))
            elif encoding == _REFERENCE:
                names = payload.data.decode().split("\n")
                pieces = await asyncio.gather(*(fetch_piece(self._plain, name) for name in names))
                payload = Payload.FromString(await asyncio.to_thread(zlib.decompress, b"".join(pieces)))
            decoded.append(payload)
        return decoded

    async def _keep(self, piece: bytes) -> str:
        name = f"{self._owner}/value/{hashlib.sha256(piece).hexdigest()[:32]}"
        await hold_piece(self._plain, self._queue, self._owner, name, piece)
        return name


async def hold_piece(plain: Client, queue: str, owner: str, name: str, piece: bytes) -> None:
    await plain.start_workflow(
        HoldValue.run,
        args=[piece, owner],
        id=name,
        task_queue=queue,
        start_delay=_CHECK_EVERY,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )


async def fetch_piece(plain: Client, name: str) -> bytes:
    started = await anext(plain.get_workflow_handle(name).fetch_history_events(page_size=1))
    return started.workflow_execution_started_event_attributes.input.payloads[0].data


async def status_of(client: Client, name: str) -> WorkflowExecutionStatus | None:
    """None where Temporal knows no such workflow."""
    try:
        return (await client.get_workflow_handle(name).describe()).status
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


@activity.defn(name="stepwire.is_open")
async def is_open(name: str) -> bool:
    return await status_of(activity.client(), name) == WorkflowExecutionStatus.RUNNING


@workflow.defn(name="stepwire.value", sandboxed=False)
class HoldValue:
    @workflow.run
    async def run(self, piece: bytes, owner: str) -> None:
        while await workflow.execute_local_activity(is_open, owner, start_to_close_timeout=timedelta(minutes=1)):
            await workflow.sleep(_CHECK_EVERY)
