import json

import pytest

from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.failures import provider_failure, stream_failure
from stepwire.settings import Profile

ENDPOINT = Endpoint.of("it", Profile(model="openai/gpt-4o"))


def failure(status, error, headers=None):
    return provider_failure(ENDPOINT, "the-secret-key", status, json.dumps({"error": error}), headers or {})


@pytest.mark.parametrize(
    ("error", "headers", "passing", "delay"),
    [
        ({"message": "Slow down"}, {"retry-after": "2"}, True, 2),
        ({"message": "Slow down"}, {"retry-after": "2", "retry-after-ms": "1500"}, True, 1.5),
        ({"message": "Slow down"}, {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, True, 0),
        ({"message": "Slow down"}, {"retry-after": "soon"}, True, None),
        ({"message": "Limit on tokens per minute. Please try again in 1m2.5s."}, {}, True, 62.5),
        ({"message": "Limit on requests per day (RPD). Please try again in 9s."}, {}, True, 9),
        ({"message": "Limit on tokens per day (TPD). Please try again in 2h."}, {}, False, 7200),
        ({"message": "Please retry after 6 seconds."}, {}, True, 6),
        (
            {"message": "You exceeded your current quota. Retry in 4.2s.", "details": [{"retryDelay": "5s"}]},
            {},
            True,
            5,
        ),
        ({"message": "You exceeded your current quota.", "code": "insufficient_quota"}, {}, False, None),
    ],
)
def test_a_429_says_whether_and_when_to_come_back(error, headers, passing, delay):
    found = failure(429, error, headers)
    assert (found.passing, found.retry_after, found.detail["status"]) == (passing, delay, 429)


def test_the_words_of_the_provider_behind_openrouter_are_shown_without_the_key():
    raw = json.dumps({"error": {"message": "No the-secret-key here"}})
    found = failure(400, {"message": "Provider returned error", "metadata": {"raw": raw}})
    assert found.message == "it: Provider returned error: No [hidden] here"


@pytest.mark.parametrize(("code", "passing"), [(502, True), ("server_error", True), (429, True), (403, False)])
def test_an_error_inside_a_stream_is_sorted_by_its_code(code, passing):
    assert stream_failure(ENDPOINT, None, {"code": code, "message": "Gone"}).passing == passing


def test_a_complaint_names_its_parameter():
    assert failure(400, {"message": "Not supported.", "param": "top_p"}).message == "it: top_p: Not supported."
