import pytest

from stepwire.errors import Failure
from stepwire.prompting.repetition import check_repetition


@pytest.mark.parametrize(
    ("arguments", "results", "repeats"),
    [
        ([{"q": "weather in Paris"}, {"q": "Weather in  Paris?"}, {"q": "weather in paris."}], "aaa", True),
        ([{"q": "a"}, {"q": "b"}, {"q": "a"}, {"q": "b"}, {"q": "a"}], "ababa", True),
        ([{"q": f"weather in Paris, attempt {n}"} for n in (1, 2, 3)], "aaa", True),
        ([{"q": "next"}] * 3, "abc", False),
        ([{"q": "the same long query", "page": page} for page in (1, 2, 3)], "aaa", False),
        ([{"id": f"ORDER-2024-00010{n}"} for n in (1, 2, 3)], "aaa", False),
        ([{"to": name, "body": "Dear all, " * 30} for name in ("Ann", "Bob", "Eve")], "aaa", False),
    ],
)
def test_what_counts_as_repetition(arguments, results, repeats):
    *earlier, last = [({"tool": "t", "args": args}, result) for args, result in zip(arguments, results, strict=True)]
    try:
        check_repetition(earlier, *last)
    except Failure as failure:
        assert repeats and failure.kind == "repeating"
    else:
        assert not repeats
