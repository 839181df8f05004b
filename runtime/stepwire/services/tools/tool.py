"""What the three kinds of tool have in common."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from stepwire.errors import Failure
from stepwire.values import Json

if TYPE_CHECKING:
    from stepwire.services.service import Attempt

Result = TypeVar("Result")

TIMEOUT = 30.0
SET_UP_SECONDS = 60.0


class ToolInfo(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Json]
    """A JSON Schema of the arguments."""
    idempotent: bool


class Tool:
    idempotent = False
    version = ""

    async def call(self, args: dict[str, Json], attempt: Attempt) -> object:
        raise NotImplementedError

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        raise NotImplementedError


def is_pattern(name: str) -> bool:
    return "*" in name


def allowed(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


async def set_up(work: Awaitable[Result], attempt: Attempt, what: str) -> Result:
    """Wait for an import or a server's start. It has a limit of its own, and does not use up the call's timeout."""
    seconds = max(SET_UP_SECONDS, attempt.call.timeout or 0)
    with attempt.untimed():
        try:
            async with asyncio.timeout(seconds):
                return await work
        except TimeoutError:
            raise Failure("tool", f"{what} took more than {seconds:g} seconds.") from None
