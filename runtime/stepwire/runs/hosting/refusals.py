"""Why a host turns a sound request down. One that is faulty in itself raises UsageError."""

from stepwire.errors import StepwireError


class NotFound(StepwireError):
    """The host has no such graph, run or conversation."""


class WrongState(StepwireError):
    """The run is not in a state to take this request."""


class NotAsked(WrongState):
    """The question has been answered already, or has timed out."""


class AtCapacity(StepwireError):
    """The host carries as many runs as it may."""


class ShuttingDown(StepwireError):
    """The host begins nothing more."""
