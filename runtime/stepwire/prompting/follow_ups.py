"""Reading a message in the light of the chat before it, so that "and the second one?" is sorted rightly.

By meaning, a message is a *follow-up* if it sounds more like one than like a question that stands alone, and no case
is clearly nearer. It is then sorted as the turn that it follows. `benchmarks/routing.py` measures the margins below.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias

from stepwire.prompting.chat_history import ChatHistory
from stepwire.values.messages import is_message, text_of, tool_calls_of

Nearness: TypeAlias = Callable[[str, Sequence[str]], Awaitable[list[float]]]
"""Gives the similarity of a text to each of some others."""

_LONGEST_MESSAGE = 1000
_FOLLOW_UPS = (
    "And the other one?",
    "What about that?",
    "Yes, please",
    "No, not that",
    "Why is that?",
    "How much is it?",
    "When will it be?",
    "Can you do that for me?",
    "It didn't help",
    "The first one",
    "Is it still the same?",
    "How long does it take?",
    "What should I do next?",
    "Okay, go ahead",
    "Make it five",
    "I already did",
)
_STANDING_ALONE = (
    "Who invented the telephone?",
    "Write a story about a dragon",
    "What is the population of Canada?",
    "How do bees make honey?",
    "Tell me something funny",
    "What's the weather like in Paris?",
    "Give me a recipe for soup",
    "I want to learn the guitar",
    "Does your company sell furniture?",
    "My neighbour's dog barks at night",
    "Which team won the league?",
    "Summarise the history of Rome",
)
_LEAN = 0.05
"""By how much a follow-up is nearer to the first of those lists than to the second."""
_OVERRULES = 0.1
"""By how much it must also beat a case that is near enough to be taken."""


class Exchange(NamedTuple):
    """A turn, without its tool calls."""

    asked: str
    answered: str

    def __str__(self) -> str:
        return f"{self.asked} {self.answered}".strip()


def exchanges_in(history: ChatHistory, count: int) -> list[Exchange]:
    """Those of the last `count` turns, oldest first."""
    found: list[Exchange] = []
    for one in filter(is_message, history.turns[history.start_of_last(count) :]):
        if one["role"] == "user":
            found.append(Exchange(text_of(one), ""))
        elif one["role"] == "assistant" and found and not tool_calls_of(one):
            found[-1] = found[-1]._replace(answered=text_of(one)[:_LONGEST_MESSAGE])
    return found


def in_context(text: str, earlier: Sequence[Exchange], summary: str | None) -> str:
    """For a model to sort."""
    if not (earlier or summary):
        return text
    lines = [summary] if summary else []
    for asked, answered in earlier:
        lines += [f"User: {asked[:_LONGEST_MESSAGE]}", *([f"Assistant: {answered}"] if answered else [])]
    return "\n".join(["The conversation so far:", *lines, "", "The text to sort:", text])


async def subject_of(
    text: str, earlier: Sequence[Exchange], meanings: Sequence[str], threshold: float, nearness: Nearness
) -> tuple[str, list[float]]:
    """The text that says what a message is about, which may be an earlier one, and its similarity to each meaning."""
    similarities = await nearness(text, meanings)
    for place in reversed(range(len(earlier))):
        if not await _follows(text, earlier[place], max(similarities), threshold, nearness):
            break
        text = earlier[place].asked
        similarities = await nearness(text, meanings)
        if max(similarities) < threshold and earlier[place].answered:  # The answer may have named the subject.
            with_answer = await nearness(str(earlier[place]), meanings)
            if max(with_answer) >= threshold:
                return str(earlier[place]), with_answer
    return text, similarities


async def _follows(text: str, before: Exchange, best_case: float, threshold: float, nearness: Nearness) -> bool:
    to_before, *others = await nearness(text, [str(before), *_FOLLOW_UPS, *_STANDING_ALONE])
    following, alone = others[: len(_FOLLOW_UPS)], others[len(_FOLLOW_UPS) :]
    leans = _mean_of_best(following) - _mean_of_best(alone) > _LEAN
    if best_case >= threshold:
        return leans and max(following) > best_case + _OVERRULES
    return leans or to_before >= threshold


def _mean_of_best(similarities: list[float]) -> float:
    return sum(sorted(similarities)[-3:]) / 3
