"""Writes out all that is recorded of one step."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from stepwire.debug.decisions import tried_cases
from stepwire.debug.origins import about_to_use, state_at
from stepwire.debug.timeline import Moment
from stepwire.errors import counted, duration
from stepwire.graph import join_wording
from stepwire.graph.editing.joining import run_with_any_branch
from stepwire.graph.node import TriedCase
from stepwire.graph.templates import MISSING
from stepwire.journal.skips import skip_reason
from stepwire.journal.trace import TracedStep
from stepwire.values.files import is_file
from stepwire.values.operations import Op
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.call_report import CallReport
from stepwire_studio.debugger.docks.row_reader import call_and_result
from stepwire_studio.debugger.docks.value_sheet import ValueSheet
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.richtext import Span, aside, link

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MOST = 30
_MOST_MESSAGES = 8
_VERBS: dict[str, str] = {
    Op.SET: "set it to",
    Op.SUM: "added",
    Op.APPEND: "appended",
    Op.EXTEND: "appended",
    Op.UPDATE: "merged in",
}


class StepReport:
    def __init__(self, hub: Hub, view: RunView, run: RunMirror, step: TracedStep, sheet: ValueSheet) -> None:
        self._hub, self._view, self._run, self._step, self._sheet = hub, view, run, step, sheet

    def write(self) -> None:
        step, sheet, notes = self._step, self._sheet, self._step.notes or {}
        hold = self._run.holds.get(step.step)
        if error := step.error or (hold and hold.error):
            with sheet.card("danger"):
                sheet.say(Span(f"Failed: {error['kind']}", "danger", strong=True))
                sheet.value("Error", error["message"], exact=True)
        if step.status == "skipped":
            self._skip()
        sheet.warnings(self._run.timeline.warnings_of(step))
        if notes.get("pinned"):
            sheet.say(aside("This result was given by you. The node did not run.", "violet"))
        if hold and hold.phase == "before" and (filled := about_to_use(self._run.trace, step)):
            sheet.section("About to use")
            for name, value in islice(filled.items(), _MOST_MESSAGES):
                with sheet.card():
                    sheet.say(Span(wording.one_line(name), "muted", strong=True, small=True))
                    sheet.value(name, value, exact=True)
        calls, report = list(step.calls.values()), CallReport(self._run, step, sheet)
        for call in calls[-_MOST_MESSAGES:]:
            report.write(call)
        answers = [call.answer.value for call in calls[-1:] if call.answer]
        said = [answer.get("text") if isinstance(answer, dict) else answer for answer in answers]
        if step.in_graph and self._run.trace.node_of(step).role == "end":
            for name, value in islice((step.result or {}).items(), _MOST):
                sheet.section("Output", aside(f"   {name}"))
                with sheet.card("success"):
                    sheet.value(name, value)
        elif step.result is not None and step.result not in (*answers, *said, step.port):
            sheet.titled("Result", step.result, "success")
        cases = tried_cases(self._run.trace, step)
        report.notes({name: note for name, note in notes.items() if not (cases and name == "scores")})
        self._inside()
        is_told = step.status == "skipped" or cases or (error and notes.get("why", "") in error["message"])
        self._route(None if is_told and step.port != "limit" else notes.get("why"))
        self._cases(cases)
        self._joined()
        self._reads()
        self._writes()
        if self._view.traced:
            self._history(*self._view.traced)

    def _step_link(self, step: TracedStep) -> Span:
        return link(wording.step_name(step.step), partial(self._hub.show_step, self._view, step, self._view.traced))

    def _skip(self) -> None:
        sheet, document, address = self._sheet, self._view.document, self._view.address(self._step)
        with sheet.card("warning"):
            sheet.say(Span("Skipped", "warning", strong=True))
            sheet.say(Span(wording.one_line(skip_reason(self._step), 1000)))
            if document.read_only or not (node := document.node_at(address)):
                sheet.say(aside(join_wording.fix(self._step.node)), above=6)
            elif node.get("needs") == join_wording.FIX:
                rerun = link("Rerun", self._hub.window.action("debug.rerun").trigger, strong=True)
                sheet.say(Span(f"It now {join_wording.rule(join_wording.FIX)}.  ", "muted"), rerun, above=6)
            else:
                sheet.say(link(join_wording.FIX_LABEL, partial(self._fix_join, address), strong=True), above=6)

    def _fix_join(self, address: str) -> None:
        self._view.tab.reveal(address)  # An edit is made in the graph that is in view.
        node = address.rpartition("/")[2]
        self._view.document.edit(join_wording.FIX_LABEL, lambda graph: run_with_any_branch(graph, node))

    def _cases(self, cases: list[TriedCase]) -> None:
        sheet = self._sheet
        if cases:
            sheet.section("Cases", aside("   in the order tested"))
        if (passed := len(cases) - _MOST) > 0:
            sheet.say(aside(f"{counted(passed, 'case')} before these did not hold."))
        for case in cases[-_MOST:]:
            mark = Span("✓ ", "success", strong=True) if case.taken else Span("✗ ", "muted")
            values = link("values", partial(show_value, sheet, case.rule, case.values), small=True)
            with sheet.card("success" if case.taken else ""):
                sheet.say(mark, Span(case.port, strong=True), *([Span("   "), values] if case.values else []))
                sheet.say(Span(wording.one_line(case.rule, 600), "muted", mono=True))
                sheet.say(Span(case.working[:1000], mono=True))

    def _inside(self) -> None:
        if not (children := self._step.children):
            return
        self._sheet.section("Inside")
        for child in children[:_MOST]:
            status = self._run.status_of(child)
            said = wording.one_line(child.error["message"] if child.error else call_and_result(child), 110)
            said = wording.look_of(status).word.lower() if child.result is None and not child.error else said
            self._sheet.say(self._step_link(child), aside(f"  {said}", "danger" if child.error else "muted"))
        if len(children) > _MOST:
            self._sheet.say(aside(f"And {len(children) - _MOST:,} more, on the timeline."))

    def _route(self, why: str | None) -> None:
        step, trace = self._step, self._run.trace
        if not (why or step.port not in (None, "next")):
            return
        self._sheet.section("Why" if step.port in (None, "next") else "Wire taken")
        if step.port not in (None, "next"):
            plan = trace.program_of(step).plan
            targets = ", ".join(plan.ids[plan.wires[number].target] for number in trace.wires_taken(step))
            self._sheet.say(Span(str(step.port), strong=True), Span(f" → {targets or 'no wire'}"))
        if why:
            self._sheet.say(Span(wording.one_line(why, 1000), "muted"))

    def _joined(self) -> None:
        if len(sources := self._step.after) < 2:
            return
        self._sheet.section("Joined")
        for source in (self._run.trace.by_id[one] for one in sources[:_MOST]):
            said = source.error["message"] if source.error else source.result
            self._sheet.say(self._step_link(source), Span(f"  {wording.one_line(said, 140)}"), above=3)

    def _reads(self) -> None:
        step, trace, sheet = self._step, self._run.trace, self._sheet
        moment = Moment(step, False)
        names = trace.reads(step)[:_MOST]
        if trace.node_of(step).role == "start":
            values, title = dict(islice(trace.state(step).items(), _MOST)), "Began with"
        else:
            values, title = {name: trace.value(step, name) for name in names}, "Read"
        if not step.in_graph and "]" in step.step[len(step.node_step.step) :]:
            values = {"item": state_at(trace, moment).get("item")} | values
        if values:
            sheet.section(title)
        for name, value in values.items():
            origin = partial(self._hub.show_writer, self._view, moment, (name,))
            if is_file(value):
                sheet.say(link(name, origin, strong=True), above=3)
                sheet.files([value])
                continue
            said = aside("not set", "warning") if value is MISSING else Span(wording.one_line(value, 140))
            sheet.say(link(name, origin, strong=True), Span("  "), said, above=3)

    def _writes(self) -> None:
        step, sheet = self._step, self._sheet
        changes = [change for change in step.changes if change[0].isidentifier() and change[1] != Op.CLEAR_ERROR]
        if changes or step.edits:
            sheet.section("Wrote")
        for key, value in (step.edits or {}).items():
            sheet.say(Span(key, strong=True), aside("  set by you to  ", "violet"), Span(wording.one_line(value)))
        for key, op, value in changes[:_MOST]:
            before = self._run.trace.value(step, key) if op in (Op.SET, Op.SUM, Op.UNSET) else MISSING
            history = partial(self._hub.show_step, self._view, step, (Moment(step, True), key))
            said = "" if op in (Op.UNSET, Op.REMOVE, Op.DISCARD) else wording.one_line(value, 100)
            verb = "" if op == Op.SET else _VERBS.get(op, "cleared")
            sheet.say(link(key, history, strong=True), aside(f"  {verb} " if verb else "  "), Span(said), above=3)
            if before is not MISSING and not (op == Op.SET and wording.plainly_same(before, value)):
                sheet.say(aside(f"was {wording.one_line(before, 100)}"), above=0)

    def _history(self, moment: Moment, key: str) -> None:
        trace, sheet = self._run.trace, self._sheet
        writes = list(islice(trace.writes_to(moment.step, key, after=moment.after), _MOST + 1))
        sheet.section("History", aside(f"   {key}, newest first"))
        for write in writes[:_MOST]:
            writer = trace.by_id[write.by]
            at = duration((writer.ended or writer.started) - (trace.started or 0))
            sources = ", ".join(trace.reads(writer)[:6])
            said = f"{_VERBS[write.op]} {wording.one_line(write.operand, 80)}" if write.op in _VERBS else "cleared it"
            sheet.say(self._step_link(writer), Span(f" {said}"), above=5)
            sheet.say(aside(f"at {at}, from {sources}" if sources else f"at {at}"), above=0)
        if len(writes) > _MOST:
            oldest = trace.by_id[writes[-1].by]
            sheet.say(
                link("Earlier writes", partial(self._hub.show_step, self._view, oldest, (Moment(oldest, True), key))),
                above=5,
            )
        elif not writes:
            sheet.say(aside("No step wrote it: it is an input, a default, or from the conversation."))
