import pytest

from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.parameters import Parameters
from stepwire.settings import Profile

ASKED = {"temperature": 0, "top_p": 0.5, "seed": 1, "reasoning_effort": "low", "max_tokens": 9000}


def parameters(model, asked):
    return Parameters(Endpoint.of("it", Profile(model=model)), asked)


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ("gpt-4o", {"temperature": 0, "reasoning_effort": "low"}, {"temperature": 0}),
        ("gpt-5-mini", {"reasoning_effort": "none", "top_p": 0.5}, {"reasoning_effort": "minimal"}),
        ("gpt-5.4", {"temperature": 0}, {"temperature": 0}),
        ("anthropic/claude-haiku-4-5", {"temperature": 1.5, "top_p": 0.5}, {"temperature": 1}),
        ("anthropic/claude-haiku-4-5", {"reasoning_effort": "low", "max_tokens": 500}, {"max_tokens": 500}),
    ],
)
def test_known_refusals_are_avoided_and_noted(model, asked, sent):
    fitted = parameters(model, asked)
    assert (fitted.values, bool(fitted.notes)) == (sent, sent != asked)


def test_the_step_says_when_claude_cannot_think_on():
    fitted = parameters("anthropic/claude-haiku-4-5", {"reasoning_effort": "low"})
    fitted.fit_messages([{"tool_calls": [{}], "thinking_blocks": [{}]}, {"tool_calls": [{}]}])
    assert fitted.values and not fitted.notes
    fitted.fit_messages([{"tool_calls": [{}]}])
    assert not fitted.values and "reasoning_effort was left out" in fitted.notes[0]


def test_a_token_limit_that_is_refused_goes_by_its_new_name():
    fitted = parameters("openai/ours", {"max_tokens": 9})
    assert fitted.give_way("Unsupported parameter: 'max_tokens' is not supported with this model.")
    assert fitted.values == {"max_completion_tokens": 9}


@pytest.mark.parametrize(
    ("complaint", "change"),
    [
        ("`temperature` may only be set to 1 when thinking is enabled.", {"temperature": None}),
        ("Unrecognized request argument supplied: reasoning_effort", {"reasoning_effort": None}),
        ('Invalid JSON payload received. Unknown name "seed": Cannot find field.', {"seed": None}),
        ("topP is out of range", {"top_p": None}),
        ("max_tokens is too large: 9000. This model supports at most 4096 completion tokens.", {"max_tokens": 4096}),
        ("Invalid `signature` in `thinking` block", {}),
        ("max_tokens is not supported", {}),
        ("The model does not exist", {}),
    ],
)
def test_a_complaint_changes_only_what_it_names(complaint, change):
    fitted = parameters("hosted_vllm/mine", ASKED)
    assert fitted.give_way(complaint) == bool(change)
    assert fitted.values == {name: value for name, value in (ASKED | change).items() if value is not None}
