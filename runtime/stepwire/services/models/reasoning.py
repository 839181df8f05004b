"""Reasoning state: what a model must be given back with its tool calls, to carry on thinking.

| Field of a reply | Who sends it | Goes back |
|---|---|---|
| `reasoning_content`, `reasoning` | DeepSeek, Kimi, GLM; Groq, vLLM | in the same field |
| `reasoning_details` | OpenRouter | as a list, its fragments joined |
| `thinking_blocks`, `reasoning_items` | Claude and OpenAI's Responses, by LiteLLM | likewise |
| `extra_content` of a call | Gemini's compatible endpoint | on that call |
| `provider_specific_fields` of a call | Gemini, by LiteLLM | on that call |
| Thoughts inside `content` | Mistral's parts, and `<think>` tags | before the text |

The state is marked with its *origin*, the model and its address. To any other it is unreadable, or refused, and it may
hold thoughts about data that the other was never meant to see. So it is sent to its origin alone.
"""

from __future__ import annotations

from typing import Any

from stepwire.values import Json
from stepwire.values.messages import ReasoningState, text_part

_TEXT_FIELDS = ("reasoning_content", "reasoning")
_BLOCK_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning_items")
_GROWING = ("text", "summary", "thinking")
"""The fields of a block that come a few words at a time."""
CALL_FIELDS = ("extra_content", "provider_specific_fields")


class Thoughts:
    """Gathers the state from the deltas of one reply."""

    def __init__(self) -> None:
        self._text_field = ""
        self._blocks: dict[str, list[dict[str, Json]]] = {}
        self._extra: dict[str, Json] = {}
        self.in_content: str = ""
        """`parts` or an opening tag, if the thoughts came inside the content."""

    def add(self, delta: dict[str, Json]) -> str:
        """Gives the delta's reasoning, as text to show."""
        for field in _BLOCK_FIELDS:
            for fragment in delta.get(field) or ():
                _join(self._blocks.setdefault(field, []), fragment)
        if extra := delta.get("extra_content"):
            self._extra["extra_content"] = extra
        for field in _TEXT_FIELDS:
            if isinstance(text := delta.get(field), str):
                self._text_field = field if text else self._text_field or field
                if text:
                    return text
        return "".join(part.get("text") or part.get("summary") or "" for part in delta.get("reasoning_details") or ())

    def fields(self, reasoning: str) -> dict[str, Json]:
        """For the assistant's message. `reasoning` is all of the text that was shown."""
        if self._blocks:
            blocks = {field: [_whole(block) for block in blocks] for field, blocks in self._blocks.items()}
            return blocks | self._extra
        if self.in_content == "parts":
            return {"content": [{"type": "thinking", "thinking": [text_part(reasoning)]}]}
        if self.in_content:
            return {"content": f"{self.in_content}{reasoning}{self.in_content.replace('<', '</')}\n"}
        return ({self._text_field: reasoning} if reasoning and self._text_field else {}) | self._extra


def _join(blocks: list[dict[str, Json]], fragment: dict[str, Json]) -> None:
    """A fragment carries on the last block, unless that is of another kind, or was ended by its signature."""
    last = blocks[-1] if blocks else {}
    grows = fragment.get("type") in ("thinking", "reasoning.text", "reasoning.summary")
    if not grows or last.get("signature") or any(last.get(key) != fragment.get(key) for key in ("type", "index")):
        blocks.append(last := {})
    for key, value in fragment.items():
        if grows and key in _GROWING and isinstance(value, str):
            last.setdefault(key, _Pieces()).append(value)
        elif value is not None and (value != "" or key not in last):
            last[key] = value


class _Pieces(list[str]):
    """A text that is still growing."""


def _whole(block: dict[str, Json]) -> dict[str, Json]:
    return {key: "".join(value) if isinstance(value, _Pieces) else value for key, value in block.items()}


def restored(message: dict[str, Any], state: ReasoningState) -> dict[str, Any]:
    """The message as the state's origin wrote it."""
    fields, text = dict(state["message"]), message["content"]
    if before := fields.get("content"):
        fields["content"] = before + (text if isinstance(before, str) else [text_part(text)] if text else [])
    calls = [call | state["calls"].get(call["id"], {}) for call in message["tool_calls"]]
    return message | fields | {"tool_calls": calls}
