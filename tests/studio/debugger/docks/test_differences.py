import pytest

from stepwire.journal.diff import Difference
from stepwire_studio.debugger.docks.differences import sides_of


def colours(side):
    return {colour for span in side for colour in (span.color, span.wash)} & {"danger", "success"}


@pytest.mark.parametrize(
    ("difference", "expected"),
    [
        (Difference("status", "finished", "failed"), [{"success"}, {"danger"}]),
        (Difference("status", "failed", "finished"), [{"danger"}, {"success"}]),
        (Difference("error", None, "tool: it broke"), [set(), {"danger"}]),
        (Difference("error", "tool: it broke", "tool: it bent"), [{"danger"}, {"danger"}]),
        (Difference("result", "finished", "failed"), [set(), set()]),
        (Difference("status", {"an": "output"}, [1]), [set(), set()]),
    ],
)
def test_red_and_green_mean_failed_and_finished(difference, expected):
    assert [colours(side) for side in sides_of(difference)] == expected
