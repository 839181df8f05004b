import pytest

from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.litellm_route import LITELLM
from stepwire.services.models.prices import priced
from stepwire.settings import Profile


@pytest.mark.parametrize("sent", [5000, 300_000])
@pytest.mark.parametrize(
    "model",
    [
        "gpt-4o-mini",
        "openai/gpt-5.4",
        "azure/gpt-4o",
        "anthropic/claude-sonnet-4-5",
        "gemini/gemini-2.5-pro",
        "vertex_ai/gemini-2.5-pro",
        "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ],
)
def test_a_price_is_what_litellm_would_reckon(model, sent):
    litellm = LITELLM.start().result()
    counts = {"prompt_tokens": sent, "completion_tokens": 100}
    reported = counts | {"prompt_tokens_details": {"cached_tokens": 4000}}
    theirs = sum(litellm.cost_per_token(model, usage_object=litellm.Usage(**reported), **counts))
    assert priced(Endpoint.of("it", Profile(model=model)), reported) == (sent, 100, pytest.approx(theirs), 4000)
