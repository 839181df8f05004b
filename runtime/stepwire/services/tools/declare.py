"""What a Python tool can say about itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def idempotent(function: Function) -> Function:
    """Declare that calling the tool twice does no harm, so that it may be retried, cached and resumed."""
    function.idempotent = True  # type: ignore[attr-defined]
    return function


class RetryableError(Exception):
    """A fault that another attempt may not meet. Any exception whose `retryable` is True counts as one."""

    retryable = True

    def __init__(self, message: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
