from stepwire.evaluation.ci_settings import ci_settings
from stepwire.evaluation.suite import load_suite
from stepwire.settings import Profile
from support.evaluations import ask, one_node, write


def needed(project, model=None, **settings):
    suite = load_suite(write(project, one_node(ask("Say {{ text }}", model=model)), **settings))
    return ci_settings(suite.file, suite.program)


def test_a_providers_model_needs_only_its_key(project, configure, keys, monkeypatch):
    monkeypatch.delenv("STEPWIRE_MODEL", raising=False)
    configure(model="anthropic/claude-haiku-4-5", profiles={"unused": {"model": "ollama/llama3.2"}})
    found = needed(project)
    assert (found.need_a_file, found.settings.model) == (False, "anthropic/claude-haiku-4-5")
    assert found.key_variables == ["ANTHROPIC_API_KEY"]


def test_profiles_come_along_without_anything_that_signs_in(project, configure, monkeypatch):
    monkeypatch.setattr("stepwire.evaluation.ci_settings.stored_key", {"my-big": "sk-secret"}.get)
    parameters = {"max_tokens": 9, "extra_headers": {"X-Key": "secret"}, "azure_ad_token": "secret"}
    big = {"model": "openai/big", "api_base": "http://ann:secret@127.0.0.1:1/v1", "parameters": parameters}
    configure(profiles={"my-big": big, "judge": {"model": "openai/gpt-4o"}, "unused": {"model": "ollama/llama3.2"}})
    found = needed(project, "my-big", scores={"fair": {"judge": "It is fair.", "model": "judge"}})
    assert (found.settings.model, list(found.settings.profiles)) == (None, ["judge", "my-big"])
    assert found.settings.profiles["my-big"] == Profile(
        model="openai/big",
        api_base="http://127.0.0.1:1/v1",
        key_variable="STEPWIRE_KEY_MY_BIG",
        parameters={"max_tokens": 9},
    )
    assert found.key_variables == ["OPENAI_API_KEY", "STEPWIRE_KEY_MY_BIG"]
