"""What Python functions, MCP tools and built-in tools have in common."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeVar, cast

from stepwire.errors import Failure
from stepwire.services.service import Attempt
from stepwire.values import Json, JsonSchema
from stepwire.values.requests import ToolDescription

Result = TypeVar("Result")

TIMEOUT = 30.0
SET_UP_SECONDS = 60.0


class ToolInfo(NamedTuple):
    name: str
    description: str
    parameters: JsonSchema
    idempotent: bool

    def as_json(self) -> ToolDescription:
        return cast(ToolDescription, self._asdict())


class Tool:
    idempotent = False
    version = ""
    """Changes when the tool does, so that its old answers are neither reused nor taken from the cache."""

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
    with attempt.untimed(), attempt.not_yet_sent("its tool to load"):
        try:
            async with asyncio.timeout(seconds):
                return await work
        except TimeoutError:
            raise Failure("tool", f"{what} took more than {seconds:g} seconds.") from None
