"""What the blocks that ask a model share, and the two that ask it a fixed question."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace

from stepwire.errors import GraphError
from stepwire.graph.settings import inserting
from stepwire.graph.validation import parse_node
from stepwire.importing.dify.blocks.control import ELSE, port_name
from stepwire.importing.dify.draft import Exit
from stepwire.importing.dify.fields import Fields, Unsupported, empty_of
from stepwire.importing.dify.flow import NEXT, REFERENCE
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import template_of
from stepwire.importing.dify.values import Value, access, json_type, literal
from stepwire.services.models.catalog import PROVIDERS, Provider
from stepwire.settings import stored_key
from stepwire.values import Json

_PROVIDERS = {
    **{name: name for name in ("openai", "anthropic", "deepseek", "groq", "ollama", "openrouter", "bedrock")},
    **{name: name for name in ("cohere", "moonshot", "vertex_ai", "minimax", "perplexity")},
    "google": "gemini",
    "azure_openai": "azure",
    "tongyi": "dashscope",
    "mistralai": "mistral",
    "togetherai": "together_ai",
    "fireworks": "fireworks_ai",
    "x": "xai",
}
"""LiteLLM's name for each of Dify's."""
_SAMPLING = ("temperature", "top_p", "stop", "seed", "frequency_penalty", "presence_penalty", "reasoning_effort")
_LENGTH_LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "max_tokens_to_sample", "num_predict")
_ALL_TURNS = 100
_EXTRACT = "Extract the fields from the user's text. Leave out an optional field that the text does not give."
_ONLY_FOR_A_MISFIT = """# Stands in for an answer that does not fit. Any other failure still counts.
if kind != "invalid_output":
    raise RuntimeError(message)
"""


def model_name(site: Site, model: Fields) -> str | None:
    model.ignore("mode", "model_type", "type")
    provider, name = model.text("provider").rpartition("/")[2], model.text("name") or model.text("model")
    if site.draft.default_model or not name:
        return None
    if provider in _PROVIDERS and "://" not in name:
        _require_key(site, _PROVIDERS[provider])
        return f"{_PROVIDERS[provider]}/{name}"
    site.differs_everywhere(
        f"The default model stands in for {name} from {provider}. To use that, add it in the settings."
    )
    return None


def _require_key(site: Site, owner: str) -> None:
    provider = PROVIDERS.get(owner) or Provider(owner, owner)
    why = f"It needs a key for {provider.title}. Add one under Models and Keys, or choose another model."
    if provider.local or any(gap.why == why for gap in site.draft.missing):
        return
    if not any(map(os.environ.get, (provider.key_variable, *provider.other_key_variables))) and not stored_key(owner):
        site.lacks("key", why)


def model_settings(site: Site, model: Fields) -> dict[str, Json]:
    settings, parameters = {"model": model_name(site, model)}, model.part("completion_params")
    for name in _SAMPLING:
        if (value := parameters.raw.get(name)) not in (None, []):
            with suppress(GraphError):  # Left unread, it is reported.
                parse_node({"id": "trial", "type": "llm", name: value})
                settings[name] = parameters.get(name)
    if [name for name in _LENGTH_LIMITS if parameters.get(name)]:
        site.differs_everywhere(
            "Limits on the length of replies are left out, since a reply that is cut off fails here."
        )
    return settings


def history_settings(site: Site, memory: Fields) -> dict[str, Json]:
    """A block reads the chat so far, if it has `memory` at all."""
    memory.ignore("role_prefix", "enabled")
    chat, window = site.draft.chat, memory.switched_on("window")
    size = window.number("size", 10) if window else None
    if not memory.raw or chat.history is None:
        return {}
    if chat.recorder == site.block.id:
        return {"history": chat.history, "window": size, "message": inserting(site.value(("sys", "query")).code)}
    return {"history": chat.history, "window": size, "record": False}


def pictures(site: Site) -> list[str]:
    """Templates for `attach`."""
    if not (vision := site.data.switched_on("vision")):
        return []
    vision.part("configs").ignore("detail")
    selector = vision.part("configs").selector("variable_selector") or ("sys", "files")
    return [inserting(site.value(selector).otherwise("none"))]


def _for_a_misfit(site: Site, purpose: str, result: Json) -> Exit:
    """Adds a helper that gives this result when the model's answer never fits, where Dify carries on."""
    failure = {"kind": inserting("error.kind"), "message": inserting("error.message")}
    source = _ONLY_FOR_A_MISFIT + repr(result)
    helper = site.helper(purpose, "code", chained=False, source=source, inputs=failure, output=site.id)
    site.scope.wire([Exit(site.id, "error")], helper)
    site.result.nodes = [helper]
    return Exit(helper)


def classifier(site: Site) -> None:
    data, names = site.data, {}
    ports: dict[str, str] = {}
    data.ignore("topics", "instructions")
    for one in data.parts("classes"):
        one.ignore("label")
        names[one.text("id")] = one.text("name").strip()
        ports[one.text("id")] = port_name(one.text("name"), list(ports.values()))
    if not ports:
        raise Unsupported("It has no classes. Use a Condition node.")
    cases: list[Json] = [{"port": port, "means": [names[handle] or port]} for handle, port in ports.items()]
    if instruction := data.text("instruction").strip():
        cases[-1]["means"].append(f"(For all categories: {instruction})")
    if REFERENCE.search(" ".join([instruction, *names.values()])):
        site.differs("Variables in its classes and its instruction are not filled in.")
    data.part("model").ignore("completion_params")
    about = inserting(site.value(data.selector("query_variable_selector")).as_text())
    history = {key: value for key, value in history_settings(site, data.part("memory")).items() if key != "record"}
    if history:
        history["window"] = history["window"] or _ALL_TURNS
    site.add("condition", by="model", about=about, cases=cases, model=model_name(site, data.part("model")), **history)
    first = next(iter(ports))
    site.result.exits = {handle: [Exit(site.id, port)] for handle, port in ports.items()}
    # Dify takes the first class for any that it does not know.
    site.result.exits[first] += [Exit(site.id, ELSE), _for_a_misfit(site, "unsure", ELSE)]
    handles = {port: handle for handle, port in ports.items()} | {ELSE: first}
    class_names = {port: names[handle] for port, handle in handles.items()}
    site.gives(class_id=Value(f"{literal(handles)}[{site.id}]", "string"))
    site.gives(class_name=Value(f"{literal(class_names)}[{site.id}]", "string"))
    site.differs_everywhere("A classifier asks the model in Stepwire's words and settings, so it may choose otherwise.")


def extractor(site: Site) -> None:
    data, properties, required = site.data, {}, []
    data.ignore("reasoning_mode", "variables")
    for parameter in data.parts("parameters"):
        name, kind = parameter.text("name"), parameter.text("type", "string")
        kind = {"bool": "boolean", "select": "string"}.get(kind, kind)
        value = Value(f"{access(site.id, name)} | default({literal(empty_of(kind))})", kind)
        site.gives(**{name: value})
        properties[name] = json_type(kind) | {"description": parameter.text("description")}
        if value.is_list:
            properties[name]["items"] = json_type(value.item("").type)
        if options := parameter.items("options"):
            properties[name]["enum"] = options
        required += [name] * bool(parameter.get("required"))
    site.add(
        "llm",
        system=f"{_EXTRACT}\n\n{template_of(site, data.text('instruction'))}".strip(),
        prompt=inserting(site.value(data.selector("query")).as_text()),
        attach=pictures(site) or None,
        schema={"type": "object", "properties": properties, "required": required},
        **model_settings(site, data.part("model")),
        **history_settings(site, data.part("memory")),
    )
    site.result.exits[NEXT].append(_for_a_misfit(site, "empty", {}))
    is_whole = f"{site.id} | length == {len(properties)}"
    reason = Value(f"none if {is_whole} else 'Not every parameter could be extracted.'", "string")
    site.gives(__is_success=Value(f"1 if {is_whole} else 0", "number"), __reason=replace(reason, nullable=True))
    site.differs_everywhere("An extractor asks the model in Stepwire's words, and again if the answer does not fit.")
