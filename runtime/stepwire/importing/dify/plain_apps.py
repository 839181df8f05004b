"""Dify's chat, agent and completion apps have no graph. Each is written out as the flow that does the same."""

from __future__ import annotations

import re
from itertools import pairwise

from stepwire.importing.dify.fields import Fields
from stepwire.values import Json

_VARIABLE = re.compile(r"\{\{([a-zA-Z_]\w{0,29}|#query#|#histories#)\}\}")
_WITH_CONTEXT = "Use these passages where they help, and say so if you do not know.\n\n{{#context#}}\n\n"
_FEATURES = (
    *("opening_statement", "suggested_questions", "suggested_questions_after_answer", "speech_to_text"),
    *("text_to_speech", "retriever_resource", "sensitive_word_avoidance", "annotation_reply", "more_like_this"),
)


def as_workflow(config: Fields, mode: str) -> dict[str, Json]:
    is_chat = mode.endswith("chat")
    forms = (entry for form in config.parts("user_input_form") for entry in form.raw.items())
    inputs = [Fields(settings).raw | {"type": kind} for kind, settings in forms]
    for form in config.parts("user_input_form"):
        form.ignore()
    blocks: dict[str, dict[str, Json]] = {"start": {"type": "start", "variables": inputs}}
    if datasets := _datasets(config.part("dataset_configs")):
        query = ["sys", "query"] if is_chat else ["start", config.text("dataset_query_variable")]
        blocks["knowledge"] = {"type": "knowledge-retrieval", "query_variable_selector": query, **datasets}
    blocks["model"] = _model(config, {str(one.get("variable")) for one in inputs}, is_chat, bool(datasets))
    if is_chat:
        blocks["reply"] = {"type": "answer", "answer": "{{#model.text#}}"}
    else:
        blocks["done"] = {"type": "end", "outputs": [{"variable": "answer", "value_selector": ["model", "text"]}]}
    nodes = [{"id": name, "data": {"title": name, **data}} for name, data in blocks.items()]
    edges = [{"source": source, "target": target} for source, target in pairwise(blocks)]
    return {"graph": {"nodes": nodes, "edges": edges}, "features": {name: config.get(name) for name in _FEATURES}}


def _datasets(settings: Fields) -> dict[str, Json]:
    settings.ignore()
    listed = Fields(settings.part("datasets").raw).parts("datasets")
    ids = [dataset.text("id") for entry in listed if (dataset := entry.switched_on("dataset"))]
    return {"dataset_ids": ids, "multiple_retrieval_config": {"top_k": settings.get("top_k")}} if ids else {}


def _model(config: Fields, inputs: set[str], is_chat: bool, has_context: bool) -> dict[str, Json]:
    def with_selectors(text: str) -> str:
        known = {name: f"{{{{#start.{name}#}}}}" for name in inputs} | {"#query#": "", "#histories#": ""}
        return _VARIABLE.sub(lambda found: known.get(found[1], found[0]), text)

    config.ignore("pre_prompt", "chat_prompt_config", "completion_prompt_config", "dataset_query_variable")
    role = "system" if is_chat else "user"
    if config.get("prompt_type") != "advanced":
        messages = [(role, _WITH_CONTEXT * has_context + config.text("pre_prompt"))]
    elif listed := Fields(config.get("chat_prompt_config")).parts("prompt"):
        messages = [(one.text("role"), one.text("text")) for one in listed]
    else:
        messages = [(role, Fields(config.get("completion_prompt_config")).part("prompt").text("text"))]
    uploads, agent = Fields(config.get("file_upload")), config.switched_on("agent_mode")
    block = {
        "type": "llm",
        "model": config.get("model"),
        "prompt_template": [{"role": role, "text": with_selectors(text)} for role, text in messages],
        "context": {"enabled": has_context, "variable_selector": ["knowledge", "result"]},
        "vision": {"enabled": bool(uploads.get("enabled") or uploads.switched_on("image"))},
        "memory": {"query_prompt_template": "{{#sys.query#}}"} if is_chat else None,
    }
    if agent:
        agent.ignore("strategy")
        block |= {"tools": agent.get("tools"), "max_iterations": agent.get("max_iteration")}
    return block
