"""The settings of an LLM node, and the request that they make."""

from functools import cached_property
from typing import Literal, cast

from pydantic import field_validator

from stepwire.graph.node import SPECIAL_PORTS, WorkNode
from stepwire.graph.settings import Key, ModelName, Settings, Text, setting
from stepwire.prompting.corrections import CORRECTIONS
from stepwire.values import Json
from stepwire.values.requests import ModelChoice, ModelOptions, ToolOffer

ARGS = "args"
"""The name under which an approval's `when` reads the arguments of the call."""
NEXT = "next"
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


class Example(Settings):
    user: Text = setting("", "What a user might say.", template="value", editor="prompt")
    assistant: Text = setting("", "The answer that the model should give to it.", template="value", editor="prompt")


class Approval(Settings):
    tool: str = setting(..., "A tool's name, or a pattern such as shop.*.", names="tool")
    when: str | None = setting(
        None, "Ask only if this is true, such as args.amount > 100, or if it fails.", template="expression"
    )


class Handoff(Settings):
    port: str = setting(..., "The port to leave by.", names="port")
    means: Text = setting("", "Tells the model when to hand off this way.")

    @field_validator("port")
    @classmethod
    def _usable(cls, port: str) -> str:
        if port in ("", NEXT, *SPECIAL_PORTS):
            raise ValueError("a hand-off's port cannot be empty, 'next', 'error' or 'limit'")
        return port

    @property
    def tool_name(self) -> str:
        return f"transfer_to_{self.port}"

    def offer(self) -> ToolOffer:
        description = f"Hand the conversation to {self.port}. {self.means}".strip()
        return {"name": self.tool_name, "description": description, "parameters": {"type": "object", "properties": {}}}


def handoff_result(port: str) -> dict[str, str]:
    """The result of a step that hands off. Given as a pin or a mock, it makes the step hand off."""
    return {"handoff": port}


class LlmSettings(WorkNode):
    prompt: Text | None = setting(
        None, "The message to the model. Without one, it answers the history.", template="value", editor="prompt"
    )
    system: Text | None = setting(
        None, "Standing instructions, sent first.", title="Instructions", template="value", editor="prompt"
    )
    attach: str | list[str] | None = setting(
        None,
        "Pictures or documents for the model to see: a file, a path in the folder, or a list of those.",
        template="value",
        editor="attachments",
    )
    examples: list[Example] = setting(
        [],
        "Turns that show how to answer, sent before the history.",
        editor="examples",
        title="Example turns",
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
    approve: list[str | Approval] = setting(
        [],
        "Tools whose calls a person must approve: all of them, or those for which a test is true.",
        names="tool",
        editor="approvals",
        among="tools",
        shown_when={"tools": []},
        title="Ask before calling",
    )
    history: Key | None = setting(
        None, "An append key of chat messages, sent and then added to.", names="key", editor="history"
    )
    handoffs: list[Handoff] = setting(
        [], "Ports by which the model may pass the conversation to another agent.", editor="handoffs", title="Hand-offs"
    )
    sticky: bool = setting(
        False,
        "The next message goes straight to whoever answered: this agent, or one that it handed off to.",
        title="Stay with whoever answered last",
        shown_when={"handoffs": []},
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

    @cached_property
    def approvals(self) -> list[Approval]:
        return [Approval(tool=rule) if isinstance(rule, str) else rule for rule in self.approve]

    def handoff_ports(self) -> tuple[str, ...]:
        return tuple(handoff.port for handoff in self.handoffs)

    def model_choice(self) -> ModelChoice:
        choice: ModelChoice = {"model": self.model} if self.model else {}
        if self.fallbacks:
            choice["fallbacks"] = self.fallbacks
        return choice

    def model_options(self) -> ModelOptions:
        options = cast(ModelOptions, self.model_choice())
        if self.output_schema is not None:
            options["schema"] = self.output_schema
        if parameters := {name: value for name in _SAMPLING if (value := getattr(self, name)) not in (None, [])}:
            options["parameters"] = parameters
        return options
