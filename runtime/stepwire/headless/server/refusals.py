from stepwire.errors import StepwireError, UsageError


class Refusal(StepwireError):
    """A request that is turned down, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def status_of(error: StepwireError) -> int:
    return error.status if isinstance(error, Refusal) else 422 if isinstance(error, UsageError) else 503
