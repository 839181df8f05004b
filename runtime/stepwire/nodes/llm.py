from collections.abc import Iterator
from typing import ClassVar, Literal

from stepwire.errors import Problem
from stepwire.graph.context import Context
from stepwire.graph.node import KnownShapes, Requirements, WorkNode
from stepwire.graph.program import Program
from stepwire.graph.settings import Key, Text, inserting, setting
from stepwire.nodes.agent import Turn
from stepwire.nodes.model_name import ModelName
from stepwire.nodes.structured import CORRECTIONS, SCHEMA_PACKAGES
from stepwire.services.schemas import schema_fault
from stepwire.services.tools.tool import allowed
from stepwire.values import Json, JsonSchema

_SAMPLING = (
    "temperature",
    "top_p",
    "max_tokens",
    "stop",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
)


class LlmNode(WorkNode):
    """Asks a language model. With tools it is an agent, which calls them until it has an answer."""

    label = "LLM"
    category = "Model"
    icon = "mdi6.creation-outline"
    card_hue = "violet"
    palette_words = "model prompt agent chat ai"
    palette_order = 10
    answers_questions = True
    starter: ClassVar[dict[str, Json]] = {"prompt": "Say hello in one sentence."}

    prompt: Text | None = setting(
        None, "The message to the model. Without one, it answers the history.", template="value", editor="prompt"
    )
    system: Text | None = setting(
        None, "Standing instructions, sent first.", title="Instructions", template="value", editor="prompt"
    )
    model: ModelName | None = setting(
        None, "A profile or a LiteLLM name; by default the run's model.", names="model", editor="model"
    )
    output_schema: dict[str, Json] | None = setting(
        None,
        "A JSON Schema. The result is then a value that fits it, not text.",
        editor="schema",
        alias="schema",
        title="Answer",
    )
    tools: list[str] = setting(
        [], "Tools that the model may call until it has an answer.", names="tool", editor="tools"
    )
    approve: list[str] = setting(
        [],
        "Those of the tools for which a person must approve each call.",
        names="tool",
        editor="tools",
        among="tools",
        shown_when={"tools": []},
        title="Ask before calling",
    )
    history: Key | None = setting(
        None, "An append key of chat messages, sent and then added to.", names="key", editor="history"
    )

    window: int | None = setting(
        None, "How many earlier turns are sent; by default all.", ge=0, advanced=True, shown_when={"history": []}
    )
    summarize: bool = setting(
        False,
        "Replace turns that no longer fit the window, or the model, with a summary.",
        advanced=True,
        shown_when={"history": []},
    )
    record: bool = setting(
        True, "Add this turn to the history. Off, the history is only read.", advanced=True, shown_when={"history": []}
    )
    message: Text | None = setting(
        None,
        "Stored in the history in place of the prompt.",
        template="value",
        editor="prompt",
        advanced=True,
        shown_when={"history": []},
    )
    rounds: int = setting(
        10, "How many rounds of tool calls the model may make.", ge=1, advanced=True, shown_when={"tools": []}
    )
    corrections: int = setting(
        CORRECTIONS,
        "How often an answer that does not fit the schema is sent back.",
        ge=0,
        le=20,
        advanced=True,
        shown_when={"schema": []},
    )
    fallbacks: list[ModelName] = setting(
        [], "Models to try, in order, when the model fails.", names="model", editor="models", advanced=True
    )
    temperature: float | None = setting(None, "0 is the most predictable.", ge=0, le=2, advanced=True)
    top_p: float | None = setting(None, "Sample from the likeliest tokens up to this share.", gt=0, le=1, advanced=True)
    max_tokens: int | None = setting(None, "The longest reply. One that is cut off is an error.", ge=1, advanced=True)
    stop: list[str] = setting([], "Texts at which the reply ends.", advanced=True)
    seed: int | None = setting(None, "For repeatable sampling, where the provider has it.", advanced=True)
    frequency_penalty: float | None = setting(None, "Discourages repeated words.", ge=-2, le=2, advanced=True)
    presence_penalty: float | None = setting(None, "Encourages new subjects.", ge=-2, le=2, advanced=True)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = setting(
        None, "How long a reasoning model thinks.", advanced=True
    )

    async def run(self, context: Context) -> Json:
        return await Turn(self, context).run()

    def stand_in(self, context: Context, result: Json) -> None:
        if self.history and self.record and self.for_each is None:
            Turn(self, context).record(result)

    def models(self) -> dict[str, Json]:
        """The part of a request that says who may answer."""
        return {name: value for name in ("model", "fallbacks") if (value := getattr(self, name))}

    def request(self) -> dict[str, Json]:
        """All of a request but its messages and tools."""
        parameters = {name: value for name in _SAMPLING if (value := getattr(self, name)) not in (None, [])}
        schema = {} if self.output_schema is None else {"schema": self.output_schema}
        return self.models() | schema | ({"parameters": parameters} if parameters else {})

    def preflight(self) -> Iterator[tuple[str, Json]]:
        yield "model", self.models()
        yield from (("tool", name) for name in self.tools)

    def problems(self, program: Program) -> Iterator[Problem]:
        if not (self.prompt or self.system or self.history):
            yield Problem("warning", self.id, "There is nothing to send. Write a prompt.", "prompt")
        if self.output_schema is not None and (fault := schema_fault(self.output_schema)):
            yield Problem("error", self.id, f"The schema is not a usable JSON Schema: {fault}.", "schema")
        yield from self._tool_problems(program)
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

    def _tool_problems(self, program: Program) -> Iterator[Problem]:
        if self.tools or self.approve:
            from stepwire.services.tools.catalog import tool_problems

            for place, names in (("tools", self.tools), ("approve", self.approve)):
                for name in names:
                    yield from tool_problems(program, self.id, place, name)
            for name in self.approve:
                if not allowed(name, self.tools) and not any(allowed(tool, [name]) for tool in self.tools):
                    yield Problem("warning", self.id, f"'{name}' is not among this node's tools.", "approve")

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        return self.output_schema or {"type": "string"}

    def needs_to_run(self) -> Requirements:
        if self.tools:
            return Requirements((*SCHEMA_PACKAGES, "docstring-parser", "rapidfuzz"))
        return Requirements(() if self.output_schema is None else SCHEMA_PACKAGES)

    def streams_result(self) -> bool:
        return self.output_schema is None and self.for_each is None

    def chat_history_key(self) -> str | None:
        return self.history

    def is_agent(self) -> bool:
        return bool(self.tools)

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"prompt": inserting(key)}

    def summary(self) -> str:
        return self.prompt or self.system or (f"Answers {self.history}" if self.history else "")

    def writes(self) -> Iterator[str]:
        yield from super().writes()
        if self.history and self.record:
            yield self.history

    def reads(self) -> set[str]:
        return super().reads() | ({self.history} if self.history else set())
