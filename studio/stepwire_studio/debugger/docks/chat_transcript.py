"""Draws a conversation's turns. While a reply streams, only its end is written again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication

from stepwire.errors import counted
from stepwire.markdown import stretches_of
from stepwire.values import Json, as_text
from stepwire.values.chat_questions import WITH_AN_OPERATOR, as_message
from stepwire.values.files import is_file
from stepwire.values.requests import Question
from stepwire_studio import theme
from stepwire_studio.debugger import stored, wording
from stepwire_studio.debugger.docks.value_sheet import ValueSheet, citation_opener, spaced
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.viewers.formats import Format
from stepwire_studio.richtext import Span, aside, link, write_markdown
from stepwire_studio.richtext.markdown import LONGEST_MARKDOWN
from stepwire_studio.richtext.page import Part

if TYPE_CHECKING:
    from stepwire.debug.turns import Turn

_INDENT, _MOST_OUTPUTS, _MOST_FILES, _TAIL = 36, 12, 12, 600
_STRETCH, _MOST_SAID = 1500, 100
_RERUN = Span("Rerun", "violet", strong=True, small=True), aside("  Later turns build on the original.")


class Versions(NamedTuple):
    """What stands at one place in the conversation. The `turn` is None if it is not among those in sight."""

    turn: Turn | None
    rerun: Turn | None = None
    rerun_first: bool = False


class Present(NamedTuple):
    """What the run in view is doing."""

    run: str = ""
    is_live: bool = False
    stream: str = ""
    asked: Question | None = None
    """The question for the chat. An operator's is never shown here."""
    waits: bool = False


class Transcript(ValueSheet):
    chosen = Signal(str)
    """Carries one of the question's choices."""

    def __init__(self, hub: Hub) -> None:
        super().__init__("Conversation", hub, Format)
        self._flipped: set[str] = set()
        """The reruns for which the user has asked to see the version that does not come first."""
        self._run_in_view = ""
        self.setAcceptDrops(False)  # They are for the panel.

    def show_turns(self, earlier: int, places: Sequence[Versions], present: Present, left: Present) -> None:
        """`left` is the latest turn, if it was left waiting and is not the run in view."""
        parts = [Part((earlier, theme.tokens().dark), partial(self._write_earlier, earlier))]
        starts: dict[str, int] = {}
        for place in places:
            starts |= {turn.run: len(parts) for turn in (place.turn, place.rerun) if turn}
            parts += self._parts_of(place, left if place.turn and place.turn.run == left.run else present)
        self.show_parts(parts)
        if present.run != self._run_in_view and present.run in starts:
            self._run_in_view = present.run
            is_last = starts[present.run] == max(starts.values())
            self.follow_end() if is_last else self.scroll_to_part(starts[present.run])

    def _parts_of(self, place: Versions, present: Present) -> Iterator[Part]:
        turn, rerun, rerun_first = place
        shows_rerun = rerun and (not turn or rerun_first != (rerun.run in self._flipped))
        shown = rerun if shows_rerun else turn
        assert shown
        now = present if present.run == shown.run else Present()
        yield Part((shown.run, "message"), partial(self._write_message, shown))
        for number, (speaker, said) in enumerate(shown.dialogue[-_MOST_SAID:]):
            write = partial(self._write_said, shown, said) if speaker == "graph" else partial(self._write_answer, said)
            yield Part((shown.run, "said", number, said), write)
        if now.stream and now.is_live and not now.asked:
            yield from self._streaming(shown, now.stream, is_rerun=shown is rerun)
            return
        content = shown.run, shown.status, shown.warnings, rerun and rerun.run, now
        yield Part(content, partial(self._write_reply, shown, place, now))

    def _streaming(self, turn: Turn, text: str, is_rerun: bool) -> Iterator[Part]:
        """In stretches, so that a long reply costs no more for each new word than a short one."""

        def write(stretch: str, is_first: bool) -> None:
            with self.card(continued=not is_first):
                if is_first and is_rerun:
                    self.say(*_RERUN)
                write_markdown(self, stretch, citation_opener(self._hub, turn.sources))

        stretches = stretches_of(text[:LONGEST_MARKDOWN], _STRETCH)
        if rest := text[LONGEST_MARKDOWN:]:
            stretches.append(f"…{rest[-_TAIL:]}")
        for number, stretch in enumerate(stretches):
            yield Part((turn.run, number, stretch), partial(write, stretch, not number))

    def _write_earlier(self, count: int) -> None:
        if count:
            self.say(aside(f"{counted(count, 'earlier turn')} in History."))

    def _write_message(self, turn: Turn) -> None:
        self.sources = None
        with self.card("accent", left=_INDENT):
            if isinstance(turn.message, dict):
                if turn.message or not turn.attached:
                    self.say(Span(wording.named_values(turn.message)) if turn.message else aside("Run"))
            elif turn.message != "" or not turn.attached:
                self.value("Message", turn.message, exact=True)
            self.files(turn.attached[:_MOST_FILES])
            if len(turn.attached) > _MOST_FILES:
                self.say(aside(f"And {counted(len(turn.attached) - _MOST_FILES, 'more file')}."))

    def _write_reply(self, turn: Turn, place: Versions, now: Present) -> None:
        self.sources = turn.sources
        with self.card("danger" if turn.status == "failed" else "orange" if now.asked else ""):
            if turn is place.rerun:
                self.say(*_RERUN)
            if now.asked:
                self._write_question(now.asked)
            elif now.waits:
                self.say(aside(WITH_AN_OPERATOR))
            elif now.is_live:
                self.say(aside(f"{turn.status.capitalize()}…"))
            else:
                self._write_outcome(turn)
                self.say(*spaced(self._links_under(turn, place)), above=6)
        self.warnings(turn.warnings)

    def _write_outcome(self, turn: Turn) -> None:
        if turn.error is not None:
            self.value("Error", turn.error, exact=True)
        elif not turn.replies and not (turn.dialogue and turn.status == "finished"):
            self.say(aside(turn.status.capitalize()))
        replies = dict(islice(turn.replies.items(), _MOST_OUTPUTS))
        said = _without_files(replies)
        for number, (name, reply) in enumerate(replies.items()):
            if len(said) > 1 and name in said:
                self.say(Span(name, "muted", strong=True, small=True), above=8 if number else 2)
            self.value(name, reply, max(LONGEST_MARKDOWN // max(len(said), 1), 3000))
        if len(turn.replies) > len(replies):
            self.say(aside(f"And {counted(len(turn.replies) - len(replies), 'more output')}, in State."))

    def _links_under(self, turn: Turn, place: Versions) -> Iterator[Span]:
        yield link("Show its run", partial(stored.open_run, self._hub, turn.run), small=True)
        if said := _without_files(turn.replies):
            reply = next(iter(said.values())) if len(said) == 1 else said
            yield link("Copy", lambda: QGuiApplication.clipboard().setText(as_text(reply)), small=True)
        yield link("Add to the cases", partial(self._hub.case_wanted.emit, turn.run), small=True)
        if place.turn and place.rerun:
            other = "Show the original" if turn is place.rerun else "Show its rerun"
            yield link(other, partial(self._flip, place.rerun.run), small=True)

    def _flip(self, rerun: str) -> None:
        self._flipped ^= {rerun}
        self.reformatted.emit()

    def _write_question(self, question: Question) -> None:
        has_links = question["choices"] and "schema" not in question
        text = as_message(question | {"choices": []} if has_links else question)
        write_markdown(self, text[:LONGEST_MARKDOWN], citation_opener(self._hub, self.sources))
        self.files([one for one in question.get("documents", ()) if not isinstance(one, str)][:_MOST_FILES])
        if has_links:
            choices = (link(choice, partial(self.chosen.emit, choice), strong=True) for choice in question["choices"])
            self.say(*spaced(choices), above=8)

    def _write_said(self, turn: Turn, text: str) -> None:
        with self.card():
            write_markdown(self, text[:LONGEST_MARKDOWN], citation_opener(self._hub, turn.sources))

    def _write_answer(self, answer: Json) -> None:
        with self.card("accent", left=_INDENT):
            self.say(
                Span(wording.named_values(answer) if isinstance(answer, dict) else as_text(answer)[:LONGEST_MARKDOWN])
            )


def _without_files(outputs: dict[str, Json]) -> dict[str, Json]:
    """A file's own name says what it is, and it cannot be copied as text."""
    return {name: value for name, value in outputs.items() if not is_file(value)}
