import pytest

from stepwire.values.approvals import approval_prompt, call_in_prompt


def test_the_call_is_read_back_from_its_question():
    args = {"note": "a with b?\n\u202egnp \U000e0041", "amount": 1.5, "to": [None, {"é": True}]}
    prompt = approval_prompt("shop.refund", args)
    assert "\u202e" not in prompt
    assert call_in_prompt(prompt) == {"tool": "shop.refund", "args": args}


@pytest.mark.parametrize(
    "prompt", ["Go?", "Allow it with care?", "Allow a with [1]?", 'Allow a with {"n": 9, "n": 1}?']
)
def test_other_questions_hold_no_call(prompt):
    assert call_in_prompt(prompt) is None
