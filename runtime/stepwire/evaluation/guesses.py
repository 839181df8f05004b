"""The score that a table's author most likely has in mind."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from stepwire.evaluation.cases import TURNS, column
from stepwire.evaluation.results import Case
from stepwire.tables import plain_name
from stepwire.values import Json, as_text

_SAMPLE, _SHORT_WORDS, _CLOSE_ENOUGH = 500, 4, 0.8
_LIKELY_TITLES = ("expected", "answer", "label", "correct", "truth", "target", "category", "intent", "output")
OWN_COLUMNS = ("name", "id", TURNS, "answers", "mocks", "remembered")
"""These mean something to an evaluation, so they hold no expected values."""


def spare_columns(cases: Sequence[Case]) -> list[str]:
    """Those that are not inputs, the likeliest to hold the right answer first."""
    sample = [*cases[:_SAMPLE], *cases[-_SAMPLE:]]
    given = [case.turns[0] for case in sample]
    titles = dict.fromkeys(title for case in sample for title in case.row)
    spare = [
        title
        for title in titles
        if title.lower().partition(".")[0] not in OWN_COLUMNS
        and not any(title in inputs for inputs in given)
        and not all(case.row.get(title) in inputs.values() for case, inputs in zip(sample, given, strict=True))
    ]
    return sorted(spare, key=lambda title: not any(word in plain_name(title) for word in _LIKELY_TITLES))


def likely_rule(cases: Sequence[Case]) -> dict[str, Json] | None:
    """Labels must be equal. A short answer may stand in a sentence, and a long one may be put in other words."""
    if not (columns := spare_columns(cases)):
        return None
    title = columns[0]
    values = [value for case in cases[:_SAMPLE] if (value := column(case.row, title)) not in (None, "")]
    texts = [as_text(value).casefold() for value in values]
    if not values or len(set(texts)) <= len(texts) / 2 or not all(isinstance(value, str) for value in values):
        return {"match": title}
    if median(len(text.split()) for text in texts) <= _SHORT_WORDS:
        return {"contains": title}
    return {"close_to": title, "at_least": _CLOSE_ENOUGH}
