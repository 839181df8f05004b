import pytest

from stepwire.values.answers import UnfitAnswer, fitting_answer
from stepwire.values.chat_questions import waiting_line
from stepwire.values.forms import as_filled

LINE = {"type": "object", "properties": {"price": {"type": "number", "minimum": 0}}, "required": ["price"]}
INVOICE = {
    "type": "object",
    "properties": {
        "total": {"type": "number"},
        "due_date": {"type": "string", "format": "date"},
        "paid": {"type": "boolean"},
        "currency": {"enum": ["EUR", "USD"]},
        "lines": {"type": "array", "items": LINE},
    },
    "required": ["total"],
    "additionalProperties": False,
}
FORM = {"schema": INVOICE, "value": {"total": 4, "confidence": 0.3, "paid": None}}
REVIEW = FORM | {"choices": ["accept", "reject"], "skip_form": ["reject"]}
APPROVAL = {"choices": ["yes", "no"], "call": {"tool": "pay", "args": {"price": 500}, "schema": LINE}}


def answer(question, given):
    return fitting_answer({"step": "it#1", "prompt": "?", "choices": []} | question, given)


@pytest.mark.parametrize(
    ("question", "given", "taken"),
    [
        (FORM, ' {"total": 4.4} ', {"total": 4.4}),
        (
            FORM,
            "Paid: Yes; due date = 2030-01-31\ncurrency: usd",
            {"total": 4, "paid": True, "due_date": "2030-01-31", "currency": "USD"},
        ),
        ({"schema": LINE}, " 12.5 ", {"price": 12.5}),
        ({"schema": {"type": "string"}}, "007", "007"),
        ({"schema": {"type": "boolean"}}, "No", False),
        ({"schema": {"type": "array"}}, "[1]", [1]),
        (REVIEW, "Accept", {"total": 4, "choice": "accept"}),
        (REVIEW, {"total": "banana", "paid": True, "choice": "reject"}, {"paid": True, "choice": "reject"}),
        (APPROVAL, "YES", "yes"),
        (APPROVAL, {"choice": "yes", "args": {"price": 500}}, "yes"),
        (APPROVAL, {"choice": "no", "reason": " "}, "no"),
        (APPROVAL, "No: too much, yes?", {"choice": "no", "reason": "too much, yes?"}),
        (APPROVAL, "yes: price=50", {"choice": "yes", "args": {"price": 50}}),
        (APPROVAL, '{"choice": "yes", "args": {"price": 5}}', {"choice": "yes", "args": {"price": 5}}),
    ],
)
def test_an_answer_is_taken_as_it_was_meant_and_then_stays_the_same(question, given, taken):
    assert answer(question, given) == taken == answer(question, taken)


@pytest.mark.parametrize(
    ("question", "given", "fault"),
    [
        (FORM, {"total": "banana"}, 'total should be a number, not "banana"'),
        (FORM, {"total": True}, "total should be a number"),
        (FORM, "total: NaN", "total should be a number"),
        (FORM, "total: 1,234", "total should be a number written like 1234.5"),
        (FORM, {}, "total is missing"),
        (FORM, {"total": 1, "totl": 2}, "totl is not one of the fields. Did you mean 'total'"),
        (FORM, {"total": 1, "due_date": "2030-02-31"}, "due_date should be a date"),
        (FORM, {"total": 1, "lines": [{"price": 1}, {"price": -1}]}, r"lines\[1\].price should be at least 0"),
        (FORM, "banana", "should name its fields, as in `total: "),
        (FORM, '{"total": 4', "be a JSON object"),
        (REVIEW, {"total": 4}, "choice is missing"),
        (REVIEW, {"choice": "accept"}, "total is missing"),
        (APPROVAL, "yes: price=lots", "price should be a number"),
        (APPROVAL, "yes, 50", "should name the arguments"),
        (APPROVAL, {"args": {"price": 1}}, "choice is missing"),
        (APPROVAL, {"choice": "yes", "arguments": {"price": 1}}, "arguments is not one of the fields"),
        (APPROVAL, True, "one of: yes, no"),
        ({"choices": ["yes", "no"]}, "no: too much", "one of: yes, no"),
    ],
)
def test_a_refusal_names_the_field(question, given, fault):
    with pytest.raises(UnfitAnswer, match=fault):
        answer(question, given)


def test_a_form_begins_without_faults_that_no_one_could_mend():
    value = {"total": "4.40", "paid": None, "confidence": 0.3, "lines": [{"price": "banana"}]}
    assert as_filled(value, INVOICE) == {"total": 4.4, "lines": [{"price": "banana"}]}


def test_a_chat_is_told_how_to_fill_a_form_in():
    secret = {"step": "a#1", "prompt": "Secret?", "choices": []}
    line = waiting_line([secret, secret | FORM | {"prompt": "Right?", "audience": "chat"}])
    assert line.startswith("Right?\n\nPlease answer like this:\ntotal: 4\ndue_date: …\npaid: …\ncurrency: EUR / USD")


def test_a_tools_schema_that_refers_elsewhere_is_left_to_the_tool():
    call = {"tool": "pay", "args": {"price": 500}, "schema": {"properties": {"price": {"$ref": "money.json"}}}}
    assert answer(APPROVAL | {"call": call}, "yes: price=5") == {"choice": "yes", "args": {"price": 5}}
