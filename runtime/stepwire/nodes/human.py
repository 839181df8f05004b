from contextlib import suppress
from typing import Any, ClassVar

from pydantic import field_validator
from pydantic_core import from_json

from stepwire.graph.context import Context
from stepwire.graph.node import SPECIAL_PORTS, Repeatable
from stepwire.graph.settings import Text, setting
from stepwire.values import Json, fits


class HumanNode(Repeatable):
    """Asks a person, while other branches carry on."""

    label = "Human"
    category = "Flow"
    icon = "mdi6.account-question-outline"
    starter: ClassVar[dict[str, Any]] = {"prompt": "Go ahead?", "choices": ["yes", "no"]}

    prompt: Text = setting(..., "The question.", template="value", editor="prompt")
    choices: list[str] = setting(
        [], "The possible answers, each a port. Without any, the answer is free.", editor="ports"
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
        return tuple(self.choices) if self.choices and self.for_each is None else ("next",)

    def port_for(self, result: Json) -> str:
        return str(result) if self.choices and self.for_each is None else "next"

    def summary(self) -> str:
        return self.prompt
