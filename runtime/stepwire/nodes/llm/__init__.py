from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from stepwire.errors import Problem
from stepwire.graph.context import Context
from stepwire.graph.node import KnownShapes, NodeGraph, Requirements
from stepwire.graph.settings import inserting
from stepwire.graph.templates import Lookup, texts_in
from stepwire.nodes.llm.problems import handoff_problems, tool_problems
from stepwire.nodes.llm.prompt import attachments
from stepwire.nodes.llm.settings import ARGS, NEXT, LlmSettings, handoff_result
from stepwire.nodes.llm.turn import Turn, begin_turn
from stepwire.prompting.chat_history import check_messages
from stepwire.prompting.corrections import SCHEMA_PACKAGES
from stepwire.services.schemas import schema_fault
from stepwire.values import Json, JsonSchema
from stepwire.values.files import FileValue
from stepwire.values.handoffs import HANDOFFS
from stepwire.values.requests import CallKind, ModelRequest, model_request

_TOOLS_WITHOUT_FILES = {"calculator", "date_time"}
"""Any other may return a file, which the model is then shown."""


class LlmNode(LlmSettings):
    """Asks a language model. With tools it is an agent, which calls them until it has an answer."""

    label = "LLM"
    category = "Model"
    icon = "mdi6.creation-outline"
    card_hue = "violet"
    palette_words = (
        "model prompt agent chat ai openai gpt claude generate summarize summarise translate extract extractor "
        "parameter structured output json vision image chain handoff team supervisor"
    )
    palette_order = 10
    fixed_ports = (NEXT,)
    has_prompt = True
    answers_questions = True
    starter: ClassVar[dict[str, Json]] = {"prompt": "Say hello in one sentence."}

    async def run(self, context: Context) -> Json:
        return await Turn(self, context).run()

    def stand_in(self, context: Context, result: Json) -> None:
        if (port := self.port_for(result)) != NEXT:
            Turn(self, context).hand_off(port)
        elif self.for_each is None and ((self.history and self.record) or context.read(HANDOFFS)):
            Turn(self, context).answer(result)

    def port_for(self, result: Json) -> str:
        return next((port for port in self.traits.handoff_ports if result == handoff_result(port)), NEXT)

    def first_request(self, lookup: Lookup, file_at: Callable[[str], FileValue] | None = None) -> ModelRequest:
        files = [file_at and file_at(one) if isinstance(one, str) else one for one in attachments(self, lookup)]
        prompt = begin_turn(self, [file for file in files if file], lookup).prompt.within(self)
        check_messages(prompt.history.turns, self.history or "")
        return model_request(self.model_options(), prompt.messages())

    def preflight(self) -> Iterator[tuple[str, Json]]:
        yield CallKind.MODEL, self.model_choice()
        yield from ((CallKind.TOOL, name) for name in self.tools)

    def problems(self, program: NodeGraph) -> Iterator[Problem]:
        if not (self.prompt or self.system or self.history or self.attach):
            yield Problem("warning", self.id, "There is nothing to send. Write a prompt.", "prompt")
        if self.output_schema is not None and (fault := schema_fault(self.output_schema)):
            yield Problem("error", self.id, f"The schema is not a usable JSON Schema: {fault}.", "schema")
        for number, example in enumerate(self.examples, 1):
            if not (example.user.strip() and example.assistant.strip()):
                message = f"Example {number} is not sent, as it needs both a user's message and an answer."
                yield Problem("warning", self.id, message, "examples")
        yield from tool_problems(self, program)
        yield from handoff_problems(self, program)
        if self.history is None:
            for name in ("window", "summarize", "message"):
                if getattr(self, name) is not None and getattr(self, name) is not False:
                    yield Problem("warning", self.id, f"{name} has no effect without a history.", name)
        elif (key := program.graph.state.get(self.history)) is None or key.merge != "append":
            remedy = "Declare it in the state, with the merge rule append."
            yield Problem("error", self.id, f"The history '{self.history}' is not an append key. {remedy}", "history")
        elif self.history == self.result_key():
            message = "The answer is added to the history as a message already. Choose another key for the output."
            yield Problem("error", self.id, message, "output")

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        return self.output_schema or {"type": "string"}

    def has_fallbacks(self) -> bool:
        return bool(self.fallbacks)

    def needs_to_run(self) -> Requirements:
        packages = [*SCHEMA_PACKAGES] if self.tools or self.output_schema is not None else []
        if self.tools:
            packages += ["docstring-parser", "rapidfuzz"]
        if self.attach or set(self.tools) - _TOOLS_WITHOUT_FILES:
            from stepwire.services.tools.builtin import DOCUMENT_PACKAGES

            packages += DOCUMENT_PACKAGES
        return Requirements(tuple(packages))

    def folder_paths(self) -> list[str]:
        return [text for _, text in texts_in(self.attach) if text.strip()]

    def streams_result(self) -> bool:
        return self.output_schema is None and self.for_each is None

    def chat_history_key(self) -> str | None:
        return self.history

    def is_agent(self) -> bool:
        return bool(self.tools or self.handoffs)

    def local_names(self, setting: str) -> tuple[str, ...]:
        return (ARGS,) if setting == "approve" else ()

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"prompt": inserting(key)}

    @classmethod
    def settings_to_remember(cls, history: str, said: str | None, *, records: bool) -> dict[str, Json]:
        if not records:
            return {"history": history, "record": False}
        return {"history": history, "message": inserting(said)} if said else {"history": history}

    @classmethod
    def gives_content(cls, data: Mapping[str, Json]) -> bool:
        return True

    def summary(self) -> str:
        if self.handoffs and self.system:  # The agents of a team differ by their instructions.
            return f"Stays with whoever answered.\n{self.system}" if self.sticky else self.system
        return self.prompt or self.system or (f"Answers {self.history}" if self.history else "")

    def writes(self) -> Iterator[str]:
        yield from super().writes()
        if self.history and self.record:
            yield self.history

    def reads(self) -> set[str]:
        return super().reads() | ({self.history} if self.history else set())
