import pytest

from stepwire.debug.breakpoints import Breakpoint
from stepwire.graph.file import read_document
from stepwire_studio import assistant, debugger
from stepwire_studio.assistant.review import ChangeCanvas
from support.authoring import REFUNDS, SHOP
from support.graphs import document, finish, value
from support.scripted_server import Refuse, Say, ScriptedServer, use

PLAIN = document("start-a-b-done", a=value(1), b=value("{{ a + 1 }}"), done=finish("b"))


class Asking:
    def __init__(self, studio, provider, graph):
        self.studio, self.provider, self.window = studio, provider, studio.open(graph)
        studio.trigger("assistant.ask")
        self.panel = self.window.part(assistant.Assistant).panel
        studio.wait(lambda: self.panel.in_sight)
        self.session = self.panel.session

    @property
    def text(self):
        return self.panel.sheet.toPlainText()

    @property
    def change(self):
        return next((one for one in self.window.findChildren(ChangeCanvas) if one.isVisible()), None)

    def send(self, request):
        turns = len(self.session.turns)
        self.panel.field.setText(request)
        self.studio.call(self.panel.composer.sent.emit)
        self.studio.wait(lambda: len(self.session.turns) > turns)

    def finish(self):
        self.studio.wait(lambda: self.session.turns and not self.session.busy)
        self.studio.settle()

    def follow(self, link):
        self.studio.wait(lambda: link in self.text)
        sheet = self.panel.sheet
        address = sheet.document().find(link).charFormat().anchorHref()
        self.studio.call(sheet.anchorClicked.emit, address)


@pytest.fixture
def asking(studio, monkeypatch):
    with ScriptedServer("") as provider:

        def begin(graph, *script):
            provider.script = list(script)
            for name, text in provider.environment.items():
                monkeypatch.setenv(name, text)
            return Asking(studio, provider, graph)

        yield begin


def test_a_change_is_shown_followed_up_and_accepted_as_one_step(studio, asking):
    first = use("edit", remove_nodes=["a"], nodes=[{"id": "b", "value": 5}], wires=[{"from": "start", "to": "b"}])
    second = use("edit", nodes=[{"id": "c", "type": "set", "value": "more"}], wires=[{"from": "b", "to": "c"}])
    ui = asking(PLAIN, first, use("run"), "It gives **5**.", second, use("run"), "Added.")
    studio.call(studio.document.select, ["b"])
    ui.send("Make it 5")
    ui.finish()
    assert ui.change.proposal.changes.nodes == {"a": "removed", "b": "changed"} and not studio.canvas.isVisible()
    assert "It gives 5." in ui.text and "Its last try: finished" in ui.text and not studio.document.modified
    assert "The user has selected: b." in ui.provider.requests[0]["messages"][-1]["content"]

    studio.trigger("view.actual_size")
    assert ui.change.zoom == 1

    ui.send("And more")
    ui.finish()
    assert "Make it 5" in str(ui.provider.requests[-1]["messages"]) and "more\n" not in ui.text.partition("Proposed")[2]
    studio.call(ui.change.document.select, ["c"])
    assert ui.session.chosen == "c" and "value\nmore" in ui.text

    studio.press("Accept")
    assert list(studio.document.graph.nodes) == ["start", "b", "done", "c"] and studio.canvas.isVisible()
    assert ui.change is None and read_document(studio.document.path) == PLAIN
    studio.trigger("edit.undo")
    assert studio.document.data == PLAIN and not studio.document.modified


def test_breakpoints_pins_and_watches_follow_what_it_renames(studio, asking):
    first, second = use("edit", rename={"a": "one"}), use("edit", rename={"one": "first", "b": "a"})
    ui = asking(PLAIN, first, use("run"), "Renamed.", second, use("run"), "Renamed again.")
    setup = debugger.of(ui.window).hub.view.setup
    setup.breakpoints, setup.pins, setup.watches = [Breakpoint(at="a")], {"b": 5}, ["a + b"]

    def kept():
        return [point.at for point in setup.breakpoints], setup.pins, setup.watches

    for request in ("Rename a", "And again"):
        ui.send(request)
        ui.finish()
    studio.press("Accept")
    assert kept() == (["first"], {"a": 5}, ["first + a"])
    studio.trigger("edit.undo")
    assert kept() == (["a"], {"b": 5}, ["a + b"])


def test_an_edit_made_meanwhile_is_not_lost(studio, asking):
    ui = asking(PLAIN, use("edit", nodes=[{"id": "a", "value": 7}, {"id": "b", "value": 8}]), use("run"), "Done.")
    ui.send("Change both")
    studio.call(studio.document.set_setting, "a", "value", 3)
    ui.finish()
    studio.call(studio.document.set_setting, "b", "title", "Mine")
    studio.wait(lambda: "You changed a.value meanwhile" in ui.text)
    studio.press("Accept")
    nodes = studio.document.graph.nodes
    assert (nodes["a"]["value"], nodes["b"]["value"], nodes["b"]["title"]) == (3, 8, "Mine")


def test_a_failed_run_is_fixed_from_its_banner_and_the_work_can_be_debugged(studio, asking):
    broken = document("start-a-b-done", a=value({"n": 1}), b=value("{{ a.m }}"), done=finish("b"))
    ui = asking(broken, use("edit", nodes=[{"id": "b", "value": "{{ a.n }}"}]), use("rerun"), "A misspelt field.")
    studio.trigger("run.start")
    studio.press("Ask the Assistant")
    ui.finish()
    assert "Error at b#1 (template)" in ui.provider.requests[0]["messages"][-1]["content"]
    assert "Reran on the draft: finished" in ui.text

    studio.press("Reject")
    assert studio.document.data == broken and ui.change is None and "You rejected" in ui.text
    ui.follow("Show its run")
    hub = debugger.of(ui.window).hub
    studio.wait(lambda: hub.view.run.id == ui.session.turns[0].run.id and "work#1/edit#1" in hub.view.run.trace.by_id)
    assert studio.document.read_only


@pytest.mark.parametrize("allows", [True, False])
def test_new_powers_need_the_trust_question(studio, asking, allows):
    (studio.folder / "shop.py").write_text(SHOP)
    attempt = use("run", inputs={"number": 1}, answers={"ask": "no"})
    ui = asking(document("start"), use("edit", **REFUNDS), attempt, "I need shop.py.", attempt, "It works.")
    ui.send("Ask me before any refund")
    ui.follow("Review and allow" if allows else "Don't allow")
    if allows:
        studio.press("Allow")
    ui.finish()
    assert ("Its last try: finished" if allows else "Not tried.") in ui.text and "could then also" in ui.text

    studio.press("Accept")
    if not allows:
        studio.press("Cancel")
        assert not studio.document.modified
        studio.press("Accept")
        studio.press("Allow")
    studio.wait(lambda: "pay" in studio.document.graph.nodes)
    assert not ui.window.tab.trust.pending()


def test_stopping_keeps_the_draft_and_a_failure_is_told(studio, asking):
    ui = asking(
        PLAIN, use("edit", nodes=[{"id": "a", "value": 7}]), Say("Let me", ending="stall"), Refuse(400, "Not today")
    )
    ui.send("Seven")
    studio.wait(lambda: "Let me" in ui.text)
    studio.press("Stop")
    ui.finish()
    assert "Stopped." in ui.text and "Not tried." in ui.text
    ui.send("Go on")
    ui.finish()
    assert "Not today" in ui.text and ui.change.proposal.changes.nodes == {"a": "changed"}


def test_closing_the_tab_ends_its_process(studio, asking):
    ui = asking(PLAIN, Say("Let me", ending="stall"))
    ui.send("Think")
    studio.wait(ui.provider.stalled.is_set)
    studio.trigger("file.close")
    studio.wait(ui.provider.hung_up.is_set)
    assert studio.messages() == ""


def test_an_embedded_model_is_not_asked(studio):
    ui = Asking(studio, None, PLAIN)
    assert not ui.panel.composer.isEnabled()
    studio.press("Choose a model")
    dialog = studio.dialog()
    assert type(dialog).__name__ == "SettingsDialog"
    studio.call(dialog.reject)
