"""The ways in which a state key can change. Their names and operands are stored in the journal."""

from enum import StrEnum
from typing import NotRequired, TypeAlias

from typing_extensions import TypedDict

from stepwire.values import Json


class Op(StrEnum):
    """Each docstring says what the operand is. A journal gives these back as plain text, so compare with `==`."""

    SET = "set"
    """The new value."""
    UNSET = "unset"
    """None: the key no longer has a value."""
    CLEAR_ERROR = "absolve"
    """A node's id. Unsets `error` if it holds that node's failure, and no other's."""

    APPEND = "append"
    """One more item for a list."""
    EXTEND = "extend"
    """A list of more items."""
    SUM = "sum"
    """A number to add."""
    UPDATE = "update"
    """Fields to put in an object."""

    # Clearing a key takes away only what the step saw, so that what other branches added meanwhile is kept.
    REMOVE = "remove"
    """A `Removal` from the front of a list."""
    DEDUCT = "deduct"
    """The amount that the step saw in a sum."""
    DISCARD = "discard"
    """The fields that the step saw in an object. Those that still have the same values are deleted."""

    # These apply a finished run to its conversation, which other runs may have changed since it began.
    TAKE = "take"
    """A `Taking` from the front of a list."""
    RESTART = "restart"
    """A `Restart` of a sum."""
    EXPECT = "expect"
    """The value that the run read before it replaced it: `[value]`, or `[]` for none. Any other is a conflict.

    Of an `update` key, only the fields that the run wrote are compared."""


REPLACEMENTS = (Op.SET, Op.UNSET)
REMOVALS = (Op.REMOVE, Op.DEDUCT)
"""Those whose operand a join must adjust to what other branches have added."""

Change: TypeAlias = tuple[str, Op, Json]
"""One write: the key, the operation and its operand."""


class Removal(TypedDict):
    count: int
    """How many items go from the front."""
    of: int
    """How long the list was."""
    put: list[Json]
    """What stands at the front in their place, such as a summary."""
    at: NotRequired[list[int]]
    """Where those items are, once a join has merged other branches' items in among them."""


class Taking(TypedDict):
    seen: list[Json]
    """The list when the run began."""
    count: int
    put: list[Json]


class Restart(TypedDict):
    seen: float
    """The sum when the run began."""
    cleared: float
    """All that had been cleared from it by then, so that two runs never clear the same amount."""
    left: float
    """The sum when the run ended."""
