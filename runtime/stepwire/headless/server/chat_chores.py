"""What a chat front end asks its model for on its own account: a title, tags, follow-ups, search queries and the like.

It sends these *chores* as ordinary chat completions, with the conversation quoted in them. A graph would take one for
its user's words, and act on them a second time. So each gets a plain answer here, in the form that the front end
expects, and no run begins.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import cast

from stepwire.values import Json
from stepwire.values.messages import Message, role_of, text_of

TASK_HEADER = "x-openwebui-task"
"""Open WebUI can be set to name each chore in a header, which also covers prompts that its admin has rewritten."""
CONVERSATION_HEADER = "x-stepwire-conversation"

_TITLE_LENGTH = 48
_OPENING = 2000
_BY_OPENING = {
    "title": (
        r"(Provide|Please generate|Write) a concise(, 5-word-or-less)? title for (the|this) conversation\b.*?"
        r"(title case|same language|detected language)"
        r"|Analyze this conversation and provide:\s+1\. The detected language"
        r"|Create a concise, 3-5 word (phrase|title) with an emoji as a title"
    ),
    "emoji_generation": r"Your task is to reflect the speaker's likely facial expression through a fitting emoji",
    "moa_response_generation": r"You have been provided with a set of responses from various models to the latest",
    "function_calling": r"Available Tools: .*Your task is to choose and return the correct tool\(s\)",
    "memory_review": r"You are Open WebUI's private memory reviewer",
    "context_compaction": r"### Task:\s+Summarize the conversation history that will be compacted",
}
"""LibreChat asks only for titles. The rest are Open WebUI's, by its own names for them."""
_BY_FIELD = {
    "title": "title_generation",
    "tags": "tags_generation",
    "follow_ups": "follow_up_generation",
    "queries": "query_generation",
    "prompt": "image_prompt_generation",
    "text": "autocomplete_generation",
}
"""Open WebUI rewords these often. Each still shows the JSON that it wants, and then quotes the chat."""
_WANTED_FIELD = re.compile(rf'\{{\s*"({"|".join(_BY_FIELD)})"\s*:')
_USERS_LINE = re.compile(r"^(?:\|\|>)?user:\s*(.+)", re.IGNORECASE | re.MULTILINE)


def conversation_in(headers: Mapping[str, str]) -> str | None:
    """A front end can put its chat's id in a header, where it cannot add to the body."""
    named = headers.get(CONVERSATION_HEADER, "").strip()
    # What a front end sends when it has no id must not put all its users in one conversation.
    return None if named.lower() in ("", "new", "local", "none", "null", "undefined") or "{{" in named else named[:256]


def chore_answer(messages: Sequence[dict[str, Json]], headers: Mapping[str, str]) -> str | None:
    """None for a message from the user."""
    texts = [text_of(cast(Message, sent)) for sent in messages]
    stated = headers.get(TASK_HEADER, "").strip()
    # A release that does not know the placeholder sends it as it stands, with every message.
    chore = stated if stated.isidentifier() else _recognised(messages, texts)
    if chore is None:
        return None
    said = _USERS_LINE.findall(texts[-1]) or [""]
    title = textwrap.shorten(said[0][:_OPENING], _TITLE_LENGTH, placeholder="…")
    title = title if title != "…" else said[0][:_TITLE_LENGTH]
    answers: dict[str, Json] = {
        "title": title or "New chat",
        "title_generation": {"title": title or "New chat"},
        "tags_generation": {"tags": []},
        "follow_up_generation": {"follow_ups": []},
        "query_generation": {"queries": [said[-1]] if said[-1] else []},
        "image_prompt_generation": {"prompt": said[-1]},
        "autocomplete_generation": {"text": ""},
        "function_calling": {"tool_calls": []},
        "memory_review": {"operations": []},
        "moa_response_generation": "A graph cannot merge other models' responses. Choose a model for that.",
    }
    answer = answers.get(chore, "")  # Given no summary or emoji, Open WebUI does without.
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def _recognised(messages: Sequence[dict[str, Json]], texts: list[str]) -> str | None:
    roles = [role_of(sent) for sent in messages]
    if "assistant" in roles or roles.count("user") > 1:  # A chore quotes the conversation, and is no turn of it.
        return None
    for text in map(str.lstrip, texts):
        instructions, quotes, _ = text.partition("<chat_history>")
        # A message with documents also begins "### Task:". They stand in a <context>, and it is the user's own.
        is_task = quotes and instructions.startswith("### Task:") and "<context>" not in instructions
        if is_task and (field := _WANTED_FIELD.search(instructions)):
            return _BY_FIELD[field[1]]
        for chore, opening in _BY_OPENING.items():
            if re.match(opening, text, re.DOTALL):
                return chore
    return None
