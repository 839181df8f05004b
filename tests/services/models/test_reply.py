import json

import pytest

from stepwire.services.models.event_stream import EventStream
from stepwire.services.models.reply import Reply


def reply_to(body):
    reply, events = Reply(lambda *_: None), EventStream("m")
    reply.add(events.feed(body.encode()) + events.end())
    return reply


def stream(*choices, field="data: "):
    return "".join(f"{field}{json.dumps({'choices': [choice]})}\r\n\r\n" for choice in choices)


@pytest.mark.parametrize(
    ("choices", "ending"),
    [
        ([{"finish_reason": "error"}, {"finish_reason": "stop"}], "error"),
        ([{"finish_reason": "length"}, {"finish_reason": "stop"}], "length"),
        ([{"finish_reason": "stop", "native_finish_reason": "SAFETY"}], "SAFETY"),
        ([{"finish_reason": "null"}, {"finish_reason": "stop"}], "stop"),
    ],
)
def test_a_good_ending_hides_no_fault(choices, ending):
    assert reply_to(stream(*choices)).finish == ending


def test_a_refusal_may_come_as_a_part():
    assert reply_to(stream({"delta": {"content": [{"type": "refusal", "refusal": "No."}]}})).refusal == "No."


def test_spaces_before_an_event_lose_no_text():
    assert reply_to(stream({"delta": {"content": "Hi"}}, field="data:  ")).value() == {"text": "Hi"}


def test_one_whole_body_needs_no_ending():
    body = json.dumps({"choices": [{"message": {"content": "Hi"}}]})
    assert (reply_to(body).finish, reply_to(body[:-2]).finish) == ("stop", None)
