"""What a model is shown of a tool's result. The journal keeps the result whole.

A long result is cut, and the model is offered one more tool, the *reader*, which gives the rest page by page.
Files in a result are attached to it. Their values stay in its text, so that the model can hand them to another tool.
"""

from __future__ import annotations

import re

from stepwire.errors import Failure
from stepwire.values import Json, as_text, digest
from stepwire.values.files import FileValue, files_in
from stepwire.values.invisible import INVISIBLE
from stepwire.values.messages import Message, answered_call, tool_result
from stepwire.values.requests import ToolOffer

LONGEST = 4000
MOST_FILES_SHOWN = 10
_SHORTEST = 250
_TERMINAL_CODE_OR_INVISIBLE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|" + INVISIBLE.pattern)
READER: ToolOffer = {
    "name": "read_result",
    "description": "Read on in a tool result that was cut short.",
    "parameters": {
        "type": "object",
        "properties": {
            "handle": {"type": "string", "description": "As given where the result was cut."},
            "offset": {"type": "integer", "description": "The character to start from."},
        },
        "required": ["handle", "offset"],
    },
}


def cleaned(value: Json) -> Json:
    if isinstance(value, str):
        return _TERMINAL_CODE_OR_INVISIBLE.sub("", re.sub(r"\r\n?", "\n", value))
    if isinstance(value, list):
        return [cleaned(item) for item in value]
    if isinstance(value, dict):
        return {cleaned(key): cleaned(item) for key, item in value.items()}
    return value


class Observations:
    """The results of one step's tool calls."""

    def __init__(self) -> None:
        self._limit = LONGEST
        self._results: dict[str, tuple[str, int]] = {}
        """By the call's id: a whole text, and where the part to show begins."""
        self._files: dict[str, list[FileValue]] = {}
        """By the call's id."""
        self.cut: dict[str, str] = {}
        """The texts that were cut, by handle."""

    def message(self, call_id: str, result: Json, notice: str = "") -> Message:
        files = list({file["sha256"]: file for file in files_in(result)}.values())
        text = notice + as_text(cleaned(result))
        if len(files) > MOST_FILES_SHOWN:
            text = f"[Only the first {MOST_FILES_SHOWN} of these {len(files):,} files are shown.]\n{text}"
        self._results[call_id], self._files[call_id] = (text, 0), files[:MOST_FILES_SHOWN]
        return self._shown(call_id)

    def page(self, args: dict[str, Json]) -> str:
        """What a call of the reader gives."""
        return self._part(*self._place(args))

    def read_on(self, call_id: str, args: dict[str, Json]) -> Message:
        """The message for a call of the reader."""
        self._results[call_id], self._files[call_id] = self._place(args), []
        return self._shown(call_id)

    def shortened(self, messages: list[Message]) -> list[Message] | None:
        """The messages with their results cut shorter, or None if that can save nothing."""
        if not self._shorten():
            return None
        return [self._shown(call_id) if (call_id := answered_call(one)) in self._results else one for one in messages]

    def _shorten(self) -> bool:
        """Cut the texts, or else leave out the files of the oldest result that has any."""
        while self._limit > _SHORTEST:
            self._limit //= 4
            if any(len(text) - start > self._limit for text, start in self._results.values()):
                return True
        for call_id, files in self._files.items():
            if files:
                text = f"[Its files are not shown, as the context is full.]\n{self._results[call_id][0]}"
                self._results[call_id], self._files[call_id] = (text, 0), []
                return True
        return False

    def _place(self, args: dict[str, Json]) -> tuple[str, int]:
        text, offset = self.cut.get(as_text(args.get("handle"))), as_text(args.get("offset", self._limit))
        if text is None:
            raise Failure("arguments", f"There is no such handle. These can be read: {', '.join(self.cut)}.")
        if not re.fullmatch(r"\d{1,12}", offset) or int(offset) >= len(text):
            raise Failure("arguments", f"The offset should be a whole number from 0 to {len(text) - 1}.")
        return text, int(offset)

    def _shown(self, call_id: str) -> Message:
        return tool_result(call_id, self._part(*self._results[call_id]), self._files[call_id])

    def _part(self, text: str, start: int) -> str:
        end = start + self._limit
        if end >= len(text):
            return text[start:]
        handle = digest(text)[:8]
        self.cut[handle] = text
        more = f"For more, call read_result with {as_text({'handle': handle, 'offset': end})}"
        return f"{text[start:end]}\n[Cut at {end:,} of {len(text):,} characters. {more}]"
