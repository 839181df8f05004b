from contextlib import suppress
from typing import ClassVar

from pydantic import field_validator
from pydantic_core import from_json

from stepwire.graph.context import Context
from stepwire.graph.node import SPECIAL_PORTS, KnownShapes, Repeatable
from stepwire.graph.settings import Text, inserting, setting
from stepwire.values import Json, JsonSchema, fits


class HumanNode(Repeatable):
    """Asks a person, while other branches carry on."""

    label = "Human"
    category = "Flow"
    icon = "mdi6.account-question-outline"
    card_hue = "orange"
    palette_words = "ask person approve approval input review form wait confirm"
    asks_person = True
    starter: ClassVar[dict[str, Json]] = {"prompt": "Go ahead?", "choices": ["yes", "no"]}

    prompt: Text = setting(..., "The question.", template="value", editor="prompt")
    choices: list[str] = setting(
        [], "The possible answers, each a port. Without any, the answer is free.", names="port", editor="ports"
    )

    @field_validator("choices")
    @classmethod
    def _usable_as_ports(cls, choices: list[str]) -> list[str]:
        if len(set(choices)) < len(choices) or {"", *SPECIAL_PORTS} & set(choices):
            raise ValueError("choices must differ, and none may be empty, 'error' or 'limit'")
        return choices

    async def run(self, context: Context) -> Json:
        answer = await context.ask(context.text(self.prompt), self.choices)
        key = context.program.keys.get(self.output or self.id)
        if key and not self.choices and self.for_each is None and isinstance(answer, str):
            wanted = "array" if self.write == "extend" else key.rule[1]
            if not fits(answer, wanted):  # People type text, so it is read as an input of that type would be.
                with suppress(ValueError):
                    return from_json(answer, allow_inf_nan=False)
        return answer

    def ports(self) -> tuple[str, ...]:
        return tuple(self.choices) if self.result_is_port() else ("next",)

    def result_is_port(self) -> bool:
        return bool(self.choices) and self.for_each is None

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        if self.result_is_port() or known.is_typed(self.output or self.id):
            return super().result_shape(known)
        return {"type": "string"}

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"prompt": f"Go ahead with this?\n{inserting(key)}"}

    def summary(self) -> str:
        return self.prompt
