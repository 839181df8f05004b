"""A converter for each type of block. Iterations and loops, which hold other blocks, are in `containers`."""

from collections.abc import Callable

from stepwire.importing.dify.blocks import (
    agents,
    code,
    control,
    documents,
    http,
    lists,
    models,
    people,
    starts,
    tools,
    variables,
)
from stepwire.importing.dify.site import Site

CONVERTERS: dict[str, Callable[[Site], None]] = {
    "start": starts.start,
    "trigger-schedule": starts.schedule,
    "trigger-webhook": starts.webhook,
    "end": control.end,
    "answer": control.answer,
    "if-else": control.if_else,
    "human-input": people.human_input,
    "llm": agents.llm,
    "agent": agents.agent,
    "question-classifier": models.classifier,
    "parameter-extractor": models.extractor,
    "code": code.code,
    "template-transform": code.template,
    "assigner": variables.assigner,
    "variable-aggregator": variables.aggregator,
    "loop-end": variables.loop_end,
    "list-operator": lists.list_operator,
    "http-request": http.http_request,
    "tool": tools.tool,
    "document-extractor": documents.extractor,
    "knowledge-retrieval": documents.knowledge,
}
