import pytest

from stepwire.debug.token_count import count_tokens
from stepwire.values.messages import message


@pytest.mark.parametrize(("text", "tokens"), [("The cat sat on the mat. ", 7), ("今天天气很好。", 4)])
@pytest.mark.parametrize("times", [100, 100_000])
def test_it_is_near_the_count_of_a_model_in_any_script_and_at_any_length(text, tokens, times):
    assert count_tokens([message("user", text * times)]) == pytest.approx(tokens * times, rel=0.25)


def test_no_messages_are_no_tokens():
    assert count_tokens([]) == 0
