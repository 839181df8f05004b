"""Draws a session: each request, what the Assistant said and did, and the change that it proposes."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from stepwire.authoring.progress import Did, Said, entries
from stepwire.errors import counted
from stepwire.graph.editing.changes import Fate, changed_entries, comparable
from stepwire.graph.file import TEXT_SETTINGS
from stepwire.journal.diff import Difference
from stepwire.values import Json
from stepwire_studio import theme
from stepwire_studio.assistant.review import LOOKS
from stepwire_studio.assistant.session import Proposal, Session, Turn
from stepwire_studio.debugger import stored, wording
from stepwire_studio.debugger.docks.differences import sides_of
from stepwire_studio.debugger.docks.value_sheet import spaced
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.richtext.markdown import write_markdown
from stepwire_studio.richtext.page import Page, Part
from stepwire_studio.richtext.spans import Span, aside, link

_INDENT, _HANGING, _MOST_LISTED = 36, 16, 30
_SIGNS = {"finished": ("✓", "success"), "failed": ("✕", "danger"), "running": ("●", "info")}
_FATE_SIGNS: dict[Fate, str] = {"added": "+", "changed": "~", "removed": "−"}
_VERDICTS = {"accepted": "You accepted its change. Undo takes it back.", "rejected": "You rejected its change."}


class Transcript(Page):
    def __init__(self, hub: Hub) -> None:
        super().__init__("The conversation with the Assistant")
        self._hub = hub
        self.followed.connect(hub.attempt)

    def show_session(self, session: Session) -> None:
        parts = [Part((id(session), theme.tokens().dark), lambda: None)]
        parts += [part for turn in session.turns for part in self._parts_of(turn)]
        if session.awaited_powers:
            parts.append(Part(tuple(session.awaited_powers), partial(self._write_trust, session)))
        elif (proposal := session.proposal) and not session.busy:
            parts.append(Part((proposal, session.chosen), partial(self._write_proposal, session, proposal)))
        self.show_parts(parts)

    def _parts_of(self, turn: Turn) -> Iterator[Part]:
        yield Part(turn.request, partial(self._write_request, turn.request))
        run = turn.run
        streamed = [Said(stream.text) for stream in run.streams.values() if stream.text] if run else []
        for entry in [*entries(run.trace), *streamed] if run else ():
            yield Part(entry, partial(self._write_entry, entry))
        is_waiting = bool(run and run.waiting)
        yield Part(
            (turn.is_over, is_waiting, turn.verdict, run and run.id), partial(self._write_ending, turn, is_waiting)
        )

    def _write_request(self, request: str) -> None:
        with self.card("accent", left=_INDENT):
            self.say(Span(request))

    def _write_entry(self, entry: Said | Did) -> None:
        if isinstance(entry, Said):
            with self.card():
                write_markdown(self, entry.text)
            return
        sign, color = _SIGNS.get(entry.status, ("○", "muted"))
        spans = [Span(f"{sign}\t", color, small=True), Span(entry.words[:240], "muted", small=True, tip=entry.why)]
        if entry.trial:
            spans += [aside("  "), self._run_link("Show", entry.trial)]
        self.say(*spans, above=5, left=_HANGING + 2, hanging=_HANGING)

    def _write_ending(self, turn: Turn, is_waiting: bool) -> None:
        ended = turn.run.trace.ended if turn.run else None
        if not turn.is_over:
            self.say(aside("" if is_waiting else "Working…"), above=6)
            return
        if turn.error:
            with self.card("danger"):
                self.say(Span(turn.error[:2000]))
        facts = [] if turn.error or (ended and ended.status == "finished") else [aside("Stopped.")]
        if spent := wording.spending(ended.usage if ended else None):
            facts.append(aside(" · ".join(spent)))
        self.say(*spaced([*facts, *([self._run_link("Show its run", turn.run.id)] if turn.run else [])]), above=6)
        if turn.verdict:
            self.say(aside(_VERDICTS[turn.verdict]), above=4)

    def _write_trust(self, session: Session) -> None:
        with self.card("orange"):
            self.say(Span("To try its draft, it needs your trust", strong=True))
            self._write_powers(session.awaited_powers)
            choices = (("Review and allow…", True), ("Don't allow", False))
            links = [link(text, partial(session.answer_trust, is_willing), strong=True) for text, is_willing in choices]
            self.say(*spaced(links), above=8)

    def _write_powers(self, descriptions: list[str]) -> None:
        for description in descriptions:
            self.say(Span(f"•\t{' '.join(description.split())}"), left=_HANGING, hanging=_HANGING)

    def _write_proposal(self, session: Session, proposal: Proposal) -> None:
        changes = proposal.changes
        with self.card("violet"):
            self.say(Span("Proposed change", strong=True))
            for node, fate in islice(changes.nodes.items(), _MOST_LISTED):
                self._write_node(session, proposal, node, fate)
            if len(changes.nodes) > _MOST_LISTED:
                self.say(
                    aside(f"And {counted(len(changes.nodes) - _MOST_LISTED, 'more node')}, on the canvas."), above=6
                )
            for wire, fate in islice(changes.wires.items(), _MOST_LISTED):
                if fate == "changed" or fate not in (changes.nodes.get(wire.source), changes.nodes.get(wire.target)):
                    port = "" if wire.port == "next" else f" ({wire.port})"
                    self._write_line(fate, Span(f"{wire.source}{port} → {wire.target}"))
            for setting, (old, new) in islice(changes.settings.items(), _MOST_LISTED):
                self._write_line(
                    "added" if old is None else "removed" if new is None else "changed", Span(setting, strong=True)
                )
                self._write_values(setting, old, new)
            self._write_findings(proposal)

    def _write_line(self, fate: Fate, *spans: Span) -> None:
        sign = Span(f"{_FATE_SIGNS[fate]}\t", LOOKS[fate].color, strong=True, tip=fate.capitalize())
        self.say(sign, *spans, above=6, left=_HANGING, hanging=_HANGING)

    def _write_node(self, session: Session, proposal: Proposal, node: str, fate: Fate) -> None:
        """The settings of one that is added or removed are shown while it is chosen."""
        kind = (proposal.before if fate == "removed" else proposal.after).kind(node)
        self._write_line(fate, link(node, partial(session.choose, node), strong=True), aside(f"  {kind.label}"))
        if fate == "changed" or node == session.chosen:
            old, new = (graph.nodes.get(node, {}) for graph in (proposal.before, proposal.after))
            for setting, values in changed_entries(old, new).items():
                if setting != "id" and (setting != "type" or fate == "changed"):
                    self.say(Span(setting, "muted", strong=True, small=True), above=3, left=_HANGING)
                    self._write_values(setting, *values)

    def _write_values(self, setting: str, old: Json, new: Json) -> None:
        texts = (comparable(value, setting) if setting in TEXT_SETTINGS else value for value in (old, new))
        was, now = ([span._replace(small=True) for span in side] for side in sides_of(Difference("", *texts)))
        if old is None:
            self.say(*(span._replace(wash="") for span in now), left=_HANGING)
            return
        for word, spans in (("Was", was), ("Now", now)):
            self.say(aside(f"{word}\t"), *spans, left=3 * _HANGING, hanging=2 * _HANGING)

    def _write_findings(self, proposal: Proposal) -> None:
        """From the checks and the journal, and not from what the model says."""
        outcome = proposal.outcome
        if proposal.new_powers:
            self.say(Span("The graph could then also:", "warning", strong=True), above=10)
            self._write_powers(proposal.new_powers)
        if proposal.conflicts:
            places = ", ".join(proposal.conflicts[:_MOST_LISTED])
            self.say(Span(f"You changed {places} meanwhile. Your version stays.", "warning"), above=10)
        found = [counted(outcome[key], key[:-1]) for key in ("errors", "warnings") if outcome[key]]
        color = "danger" if outcome["errors"] else "warning" if found else "muted"
        self.say(aside(f"Checked: {', '.join(found) or 'no problems'}.", color), above=10)
        if trial := outcome["trial"]:
            status = outcome["trial_status"]
            tried = aside(f"Its last try: {status}.  ", "danger" if status == "failed" else "muted")
            self.say(tried, self._run_link("Show", trial))
        else:
            self.say(aside("Not tried.", "warning"))

    def _run_link(self, text: str, run: str) -> Span:
        return link(text, partial(stored.open_run, self._hub, run), small=True)
