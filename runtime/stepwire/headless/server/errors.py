"""The HTTP status of each error."""

from stepwire.errors import StepwireError, UsageError
from stepwire.runs.hosting.refusals import AtCapacity, NotFound, WrongState

_STATUSES = {NotFound: 404, WrongState: 409, UsageError: 422, AtCapacity: 429}


class HttpError(StepwireError):
    """An error that only HTTP has, with its status."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def status_of(error: StepwireError) -> int:
    """503 stands for a shutdown, and for a journal or a store that cannot be used."""
    if isinstance(error, HttpError):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
