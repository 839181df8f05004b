import json

import pytest

from stepwire.services.tools.builtin import web_search


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    for variable in web_search.SEARCH_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)


def test_pages_are_found_through_the_provider_that_is_set_up(shed, site, monkeypatch):
    monkeypatch.setenv("SEARXNG_API_BASE", site.url)
    results = [{"title": f"Bees {n}", "url": f"https://bees.test/{n}", "content": "They hum."} for n in range(3)]
    site.reply(json.dumps({"results": results}).encode(), "application/json")
    found = shed.value("web_search", query="bees & wasps", limit=1)
    assert found == [{"title": "Bees 0", "url": "https://bees.test/0", "text": "They hum.", "date": None}]
    assert "q=bees+%26+wasps" in site.seen[0].path


def test_a_providers_refusal_does_not_show_its_key(shed, site, monkeypatch):
    monkeypatch.setenv("TAVILY_API_BASE", site.url)
    monkeypatch.setenv("TAVILY_API_KEY", "made-up-search-key")
    site.reply(b'{"error": "made-up-search-key is wrong"}', "application/json", 401)
    message = shed.error("web_search", query="bees")["message"]
    assert "tavily failed" in message and "made-up-search-key" not in message


def test_without_a_provider_the_error_says_how_to_get_one(shed):
    assert "stepwire key tavily" in shed.error("web_search", query="bees")["message"]
