"""What the pages of the settings may ask of their dialog."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Protocol


class Host(Protocol):
    @property
    def default_model(self) -> str: ...

    @property
    def profiles(self) -> dict[str, dict[str, Any]]: ...

    def use(self, name: str, profile: dict[str, Any] | None = None) -> bool:
        """Choose the model, with this profile under that name. Says whether the settings were saved."""

    def save(self) -> bool: ...

    def set_variable(self, variable: str, key: str) -> None:
        """Put a key into the environment, for runs until the studio closes."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """The task ends with the dialog."""
