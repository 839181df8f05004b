from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from stepwire.graph.context import Context
from stepwire.graph.node import WorkNode
from stepwire.graph.settings import Key, Text, setting
from stepwire.nodes.model_name import ModelName
from stepwire.values import Json


class LlmNode(WorkNode):
    """Asks a language model. With tools it is an agent, which calls them until it has an answer."""

    label = "LLM"
    category = "Model"
    icon = "mdi6.creation-outline"
    starter: ClassVar[dict[str, Any]] = {"prompt": "Say hello in one sentence."}

    prompt: Text | None = setting(
        None, "The message to the model. Without one, it answers the history.", template="value", editor="prompt"
    )
    system: Text | None = setting(None, "Standing instructions, sent first.", template="value", editor="prompt")
    model: ModelName | None = setting(None, "A profile or a LiteLLM name; by default the run's model.", editor="model")
    output_schema: dict[str, Json] | None = setting(
        None, "A JSON Schema. The result is then a value that fits it, not text.", editor="schema", alias="schema"
    )
    tools: list[str] = setting([], "Tools that the model may call; shop.* is every tool of a source.", editor="tools")
    approve: list[str] = setting([], "Those of the tools for which a person must approve each call.", editor="tools")
    history: Key | None = setting(None, "An append key of chat messages, sent and then added to.", editor="key")

    window: int | None = setting(None, "How many earlier turns are sent; by default all.", ge=0, advanced=True)
    summarize: bool = setting(
        False, "Replace the turns that fall out of the window with a summary, which is sent too.", advanced=True
    )
    record: bool = setting(True, "Add this turn to the history. Off, the history is only read.", advanced=True)
    message: Text | None = setting(
        None, "Stored in the history in place of the prompt.", template="value", editor="prompt", advanced=True
    )
    rounds: int = setting(10, "How many rounds of tool calls the model may make.", ge=1, advanced=True)
    corrections: int = setting(
        2, "How often an answer that does not fit the schema is sent back.", ge=0, le=20, advanced=True
    )
    fallbacks: list[ModelName] = setting([], "Models to try, in order, when the model fails.", advanced=True)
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
        messages = [{"role": "user", "content": context.text(self.prompt or "")}]
        return (await context.call("model", {"model": self.model, "messages": messages}))["text"]

    def summary(self) -> str:
        return self.prompt or f"Answers {self.history}"

    def writes(self) -> Iterator[str]:
        yield from super().writes()
        if self.history and (self.record or self.summarize):
            yield self.history

    def reads(self) -> set[str]:
        return super().reads() | ({self.history} if self.history else set())
