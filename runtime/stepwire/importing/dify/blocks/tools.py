"""Tool blocks: those of MCP servers, and the plugins that have an equivalent here."""

from __future__ import annotations

import re
from collections.abc import Callable

from stepwire.graph.settings import inserting
from stepwire.importing.dify.blocks.servers import allow_any_host, allow_host, server_elsewhere
from stepwire.importing.dify.fields import Fields, Unsupported, selector_of
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import constant, template_of
from stepwire.importing.dify.values import Value, literal
from stepwire.values import Json

_SEARCHES = (
    *("ddgo_search", "duckduckgo_search", "tavily_search", "searxng_search", "google_search", "google_search_api"),
    *("bing_web_search", "brave_search", "serper", "exa_search", "jina_search", "bocha_web_search", "web_search"),
)
_READERS = ("jina_reader", "webscraper", "scrape")
_TRANSLATORS = ("ddgo_translate", "translate")
_FOR_AGENTS = {
    **dict.fromkeys((*_SEARCHES, "wikipedia_search"), "web_search"),
    **dict.fromkeys(_READERS, "http_get"),
    **dict.fromkeys(("current_time", "weekday"), "date_time"),
    "eval_expression": "calculator",
}
_DESCRIPTIVE = (
    *("provider_id", "provider_name", "provider_type", "provider_icon", "provider_show_name", "tool_label"),
    *("tool_description", "tool_node_version", "is_team_authorization", "output_schema", "paramSchemas", "params"),
    *("plugin_id", "plugin_unique_identifier", "credential_id", "meta", "tool_parameters", "tool_configurations"),
)
_LANGUAGES = {"english": "en", "chinese": "zh", "japanese": "ja", "german": "de", "french": "fr", "korean": "ko"}
_TIME_PARTS = {
    **{"%Y": "date[:4]", "%m": "date[5:7]", "%d": "date[8:]", "%A": "weekday", "%Y-%m-%d": "date"},
    **{"%H": "time[:2]", "%M": "time[3:5]", "%S": "time[6:]", "%H:%M:%S": "time"},
}
_FOUND_PAGE = {
    **dict.fromkeys(("url", "href", "link"), "{{ item.url }}"),
    **dict.fromkeys(("content", "body", "snippet"), "{{ item.text }}"),
    "title": "{{ item.title }}",
}
"""Under each name that Dify's search plugins use."""


def arguments_of(site: Site) -> dict[str, Json]:
    """As templates."""
    given = Fields(site.data.raw.get("tool_configurations")).raw | Fields(site.data.raw.get("tool_parameters")).raw
    arguments = {name: _argument(site, value) for name, value in given.items()}
    return {name: value for name, value in arguments.items() if value not in (None, "")}


def _argument(site: Site, given: Json) -> Json:
    kind, value = (given.get("type"), given.get("value")) if isinstance(given, dict) else ("constant", given)
    if kind == "variable" and value:
        return inserting(site.value(selector_of(value), may_be_secret=True).otherwise("none"))
    return template_of(site, value, may_be_secret=True) if isinstance(value, str) else constant(value)


def tool(site: Site) -> None:
    data, name = site.data, site.data.text("tool_name")
    data.ignore(*_DESCRIPTIVE)
    kind = data.text("provider_type", "builtin")
    if kind == "mcp":
        _mcp_tool(site, name)
    elif kind == "builtin" and name in _EQUIVALENTS:
        arguments = arguments_of(site)
        _EQUIVALENTS[name](site, arguments)
        if left := [key for key, value in arguments.items() if value]:
            site.differs(f"Its options {', '.join(left)} have no effect here.")
    elif kind == "workflow":
        raise Unsupported("It runs another Dify workflow. Import that too, and call it with a Subgraph node.")
    else:
        raise Unsupported("Stepwire has no such tool. Use a Tool node with a Python function, an MCP server or HTTP.")
    site.result.outputs.setdefault("files", Value("[]", "array[file]"))


def _mcp_tool(site: Site, name: str) -> None:
    server = server_elsewhere(site, site.data.text("provider_name") or site.data.text("provider_id"))
    site.add("tool", tool=f"{server}.{name}", args=arguments_of(site))
    listed = f"[{site.id}] if {site.id} is mapping else [] if {site.id} is string else {site.id}"
    site.gives(text=Value(f"{site.id} | string", "string"), json=Value(listed, "array[object]"))
    site.result.gives_anything = True


def _take(arguments: dict[str, Json], *names: str) -> Json:
    """Removes them, so that what is left can be reported."""
    return next(filter(None, [arguments.pop(name, None) for name in names]), "")


def _search(site: Site, arguments: dict[str, Json]) -> None:
    count = str(_take(arguments, "max_results", "num_results", "limit", "count"))
    limit = {"limit": min(int(count), 20)} if count.isdecimal() else {}
    site.add("tool", tool="web_search", args={"query": _take(arguments, "query", "q"), **limit})
    _needs_search(site)
    pages = f"{site.id} | map('items') | map('map', 'join', ': ') | map('join', '\\n') | join('\\n\\n')"
    site.gives(text=Value(pages, "string"))
    if site.is_read("json"):
        found = site.helper("pages", "set", for_each=inserting(site.id), value=_FOUND_PAGE)
        is_wrapped = site.data.text("tool_name") == "tavily_search"
        site.gives(json=Value(f"[{{'results': {found}}}]" if is_wrapped else found, "array[object]"))


def _needs_search(site: Site) -> None:
    why = "A web search needs a provider. Add a key for one in the settings, or with `stepwire key tavily`."
    if all(gap.why != why for gap in site.draft.missing):
        site.lacks("key", why)
    site.differs_everywhere("Web searches go to your own provider, and what they find is laid out otherwise.")


def _read_page(site: Site, arguments: dict[str, Json]) -> None:
    site.add("tool", tool="http_get", args={"url": _take(arguments, "url"), "read_as": "text"})
    allow_any_host(site)
    site.gives(text=Value(site.id, "string"))
    site.differs_everywhere("Web pages are fetched from this machine, and their scripts are not run.")


def _wikipedia(site: Site, arguments: dict[str, Json]) -> None:
    language = str(arguments.get("language", "en")).lower()
    if code := _LANGUAGES.get(language) or (re.fullmatch(r"[a-z]{2,3}", language) and language):
        _take(arguments, "language")
    address = f"https://{code or 'en'}.wikipedia.org/w/api.php"
    search = {"action": "query", "generator": "search", "gsrsearch": _take(arguments, "query"), "gsrlimit": 3}
    extracts = {"prop": "extracts", "exintro": 1, "explaintext": 1, "format": "json", "formatversion": 2}
    site.add("tool", tool="http_get", args={"url": address, "query": search | extracts})
    allow_host(site, address)
    text = f"{site.id}.query.pages | map(attribute='extract') | join('\\n\\n') if {site.id}.query is defined else ''"
    site.gives(text=Value(text, "string"))
    site.differs_everywhere("A search of Wikipedia gives the openings of three articles, without their titles.")


def _translate(site: Site, arguments: dict[str, Json]) -> None:
    language = _take(arguments, "translate_to", "dest", "to", "target_language")
    if not (text := _take(arguments, "query", "content", "text", "q")) or not language:
        raise Unsupported("Stepwire has no translation service. Use an LLM node.")
    system = f"Translate the user's text into this language: {language}. Give the translation and nothing else."
    site.add("llm", system=system, prompt=text)
    site.gives(text=Value(site.id, "string"))
    site.differs("The default model translates, in place of the plugin's service.")


def _current_time(site: Site, arguments: dict[str, Json]) -> None:
    parts = re.split(r"(%Y-%m-%d|%H:%M:%S|%.)", str(_take(arguments, "format") or "%Y-%m-%d %H:%M:%S"))
    if unknown := set(parts[1::2]).difference(_TIME_PARTS):
        raise Unsupported(f"Its format has {min(unknown)}. Use the tool date_time, and a Set node.")
    site.add("tool", tool="date_time", args={"timezone": _take(arguments, "timezone") or "UTC"})
    spelt = (f"{site.id}.{_TIME_PARTS[part]}" if part in _TIME_PARTS else literal(part) for part in parts if part)
    site.gives(text=Value(" ~ ".join(spelt), "string"))


def _calculate(site: Site, arguments: dict[str, Json]) -> None:
    site.add("tool", tool="calculator", args={"expression": _take(arguments, "expression")})
    site.gives(text=Value(f"{site.id} | string", "string"))
    site.differs("The calculator gives the number alone, and not a sentence.")


_EQUIVALENTS: dict[str, Callable[[Site, dict[str, Json]], None]] = {
    **dict.fromkeys(_SEARCHES, _search),
    **dict.fromkeys(_READERS, _read_page),
    **dict.fromkeys(_TRANSLATORS, _translate),
    "wikipedia_search": _wikipedia,
    "current_time": _current_time,
    "eval_expression": _calculate,
}


def for_an_agent(site: Site, listed: Fields) -> str | None:
    """The name of the tool here. Without one, a placeholder is put before the agent."""
    name, kind = listed.text("tool_name"), listed.text("type") or listed.text("provider_type", "builtin")
    provider = listed.text("provider_show_name") or listed.text("provider_name")
    if kind == "mcp":
        return f"{server_elsewhere(site, provider)}.{name}"
    if name.startswith("mcp_sse_"):
        return f"{server_elsewhere(site, 'server')}.*"
    if kind != "builtin" or name not in _FOR_AGENTS:
        original = f"the agent's tool {name} from {provider}"
        advice = f"Give {site.id} a tool that does the same, and delete this node."
        settings = constant({key: listed.get(key) for key in ("settings", "parameters", "tool_parameters")})
        settings = {key: value for key, value in settings.items() if value}
        placeholder = site.helper(name, "placeholder", original=original, advice=advice, settings=settings)
        site.lacks("replacement", f"Stepwire lacks {original}. {advice}", placeholder)
        return None
    if _FOR_AGENTS[name] == "web_search":
        _needs_search(site)
    elif _FOR_AGENTS[name] == "http_get":
        allow_any_host(site)
    site.differs(f"The agent has {_FOR_AGENTS[name]} in place of {name}, without that tool's settings.")
    return _FOR_AGENTS[name]
