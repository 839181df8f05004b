import json

from hypothesis import given
from hypothesis import strategies as st

from stepwire.services.models.event_stream import EventStream
from stepwire.services.models.token_runs import TokenRuns

TEXTS = st.text('ab"\\}\n é🌍', max_size=4) | st.just('"},"finish_reason":null}]}\n\ndata: {')
DELTAS = st.one_of(
    *[st.fixed_dictionaries({"content": TEXTS})] * 6,
    st.fixed_dictionaries({"reasoning": TEXTS}),
    st.fixed_dictionaries({"content": TEXTS, "reasoning": TEXTS}),
)


def stream_of(deltas):
    chunks = [{"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas]
    return (
        b":" * 2000 + "".join(f"\n\ndata: {json.dumps(one, ensure_ascii=False)}" for one in chunks).encode() + b"\n\n"
    )


def letters(deltas):
    return [(field, letter) for delta in deltas for field, text in delta.items() for letter in text]


@given(st.lists(DELTAS, max_size=30), st.integers(1, 3000))
def test_a_stream_says_the_same_however_it_is_cut(deltas, size):
    data, events = stream_of(deltas), EventStream("it")
    chunks = [chunk for start in range(0, len(data), size) for chunk in events.feed(data[start : start + size])]
    assert letters(chunk["choices"][0]["delta"] for chunk in chunks + events.end()) == letters(deltas)


def test_tokens_that_come_together_become_one_event():
    assert TokenRuns().joined(stream_of({"content": word} for word in "abcd")) == stream_of([{"content": "abcd"}])
