from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import ClassVar

from pydantic import field_validator
from pydantic_core import from_json

from stepwire.errors import Problem
from stepwire.graph.attachments import files_and_paths, get_file
from stepwire.graph.context import Context
from stepwire.graph.node import SPECIAL_PORTS, KnownShapes, NodeGraph, Repeatable, Requirements
from stepwire.graph.settings import Seconds, Text, inserting, setting
from stepwire.graph.templates import texts_in
from stepwire.prompting.corrections import SCHEMA_PACKAGES
from stepwire.services.schemas import schema_fault
from stepwire.values import Json, JsonSchema, fits, storable
from stepwire.values.answers import CHOICE, with_choice
from stepwire.values.files import FileValue
from stepwire.values.forms import fields_of
from stepwire.values.requests import Audience, QuestionDetails

LONGEST_TIMEOUT = 10 * 365 * 86_400


class HumanNode(Repeatable):
    """Asks a person, while other branches carry on."""

    label = "Human"
    category = "Flow"
    icon = "mdi6.account-question-outline"
    card_hue = "orange"
    palette_words = "ask person approve approval input review form wait confirm check question"
    asks_person = True
    starter: ClassVar[dict[str, Json]] = {"prompt": "Go ahead?", "choices": ["yes", "no"]}

    prompt: Text = setting(..., "The question.", template="value", editor="prompt")
    audience: Audience = setting(
        "operator",
        "An operator answers out of the chat's sight. A question for the chat is answered by its next message.",
        title="Ask",
    )
    choices: list[str] = setting(
        [], "The possible answers, each a port. Without any, the answer is free.", names="port", editor="ports"
    )
    answer_schema: dict[str, Json] | None = setting(
        None,
        "A JSON Schema that the answer must fit. With choices, the result has its fields and `choice`.",
        editor="schema",
        alias="schema",
        title="Form",
    )
    value: Json = setting(None, "Fills the form in advance. It need not fit.", template="value", title="Filled in with")
    skip_form: list[str] = setting(
        ["no", "reject"],
        "The choices that need no fields, as for a document that cannot be read. They keep the fields that fit.",
        title="Choices that skip the form",
        advanced=True,
        shown_when={"schema": [], "choices": []},
    )
    attach: str | list[str] | None = setting(
        None,
        "Documents to show beside the question: a file, a path in the folder, or a list of those.",
        template="value",
        editor="attachments",
    )
    details: Text | None = setting(
        None, "Text to show beside the question, such as an email.", template="value", editor="prompt", advanced=True
    )
    timeout: Seconds | None = setting(
        None, "Seconds to wait for the answer. After that, the step leaves by its error port.", le=LONGEST_TIMEOUT
    )

    @field_validator("choices")
    @classmethod
    def _usable_as_ports(cls, choices: list[str]) -> list[str]:
        if len(set(choices)) < len(choices) or {"", *SPECIAL_PORTS} & set(choices):
            raise ValueError("choices must differ, and none may be empty, 'error' or 'limit'")
        return choices

    async def run(self, context: Context) -> Json:
        answer = await context.ask(context.text(self.prompt), self.choices, **await self._question_details(context))
        key = context.program.keys.get(self.output or self.id)
        if key and self._takes_any_text() and self.for_each is None and isinstance(answer, str):
            wanted = "array" if self.write == "extend" else key.rule[1]
            if not fits(answer, wanted):  # People type text, so it is read as an input of that type would be.
                with suppress(ValueError):
                    return from_json(answer, allow_inf_nan=False)
        return answer

    async def _question_details(self, context: Context) -> QuestionDetails:
        """Only those in use, so that the recorded answers to a plain question still hold."""
        details = QuestionDetails()
        if self.audience == "chat":
            details["audience"] = "chat"
        if self.answer_schema is not None:
            details["schema"] = self.answer_schema
            if skipping := [
                choice for choice in self.choices if choice.casefold() in map(str.casefold, self.skip_form)
            ]:
                details["skip_form"] = skipping
        if (value := context.render(self.value)) is not None:
            details["value"] = storable(value)
        if documents := await self._documents(context):
            details["documents"] = documents
        if self.timeout:
            details["timeout"] = self.timeout
        return details

    async def _documents(self, context: Context) -> list[FileValue | str]:
        documents: list[FileValue | str] = [
            await context.nested("attach", partial(get_file, one)) if isinstance(one, str) else one
            for one in files_and_paths(context.render(self.attach))
        ]
        text = context.text(self.details or "")
        return [*documents, text] if text.strip() else documents

    def _takes_any_text(self) -> bool:
        return not self.choices and self.answer_schema is None

    def ports(self) -> tuple[str, ...]:
        return tuple(self.choices) if self.choices and self.for_each is None else ("next",)

    def result_is_port(self) -> bool:
        return bool(self.choices) and self.for_each is None and self.answer_schema is None

    def port_for(self, result: Json) -> str:
        if not self.choices or self.for_each is not None:
            return "next"
        return str(result.get(CHOICE) if isinstance(result, dict) else result)

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        if self.answer_schema is not None:
            return with_choice(self.answer_schema, self.choices)
        if self.result_is_port() or known.is_typed(self.output or self.id):
            return super().result_shape(known)
        return {"type": "string"}

    def problems(self, program: NodeGraph) -> Iterable[Problem]:
        if (schema := self.answer_schema) is None:
            return
        if fault := schema_fault(schema):
            yield Problem("error", self.id, f"The schema is not a usable JSON Schema: {fault}.", "schema")
        elif self.choices and schema.get("type", "object") != "object":
            message = "A form with choices needs fields. Give it some, or take the choices away."
            yield Problem("error", self.id, message, "schema")
        elif self.choices and CHOICE in fields_of(schema):
            yield Problem("error", self.id, f"The field '{CHOICE}' would hide the choice. Rename it.", "schema")

    def makes_calls(self) -> bool:
        return self.timeout is not None

    def needs_to_run(self) -> Requirements:
        packages = SCHEMA_PACKAGES if self.answer_schema is not None or self.attach else ()
        return Requirements(packages)

    def folder_paths(self) -> list[str]:
        return [text for _, text in texts_in(self.attach) if text.strip()]

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"prompt": f"Go ahead with this?\n{inserting(key)}"}

    @classmethod
    def gives_content(cls, data: Mapping[str, Json]) -> bool:
        """What follows a form wants the fields as the person left them."""
        return bool(data.get("schema")) or super().gives_content(data)

    def summary(self) -> str:
        return self.prompt
