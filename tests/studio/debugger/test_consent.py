from stepwire.debug.consent import Consent
from stepwire_studio.debugger.setup import load_setup
from support.debugging import WITH_TOOLS, Debugging, tool
from support.graphs import document

TWO = document(
    "start-a-b-done",
    top=WITH_TOOLS,
    a=tool("note", text="{{ item }}") | {"for_each": ["p", "q"]},
    b=tool("note", text="b"),
)


def rerun_with(d, text):
    d.studio.call(d.studio.document.set_setting, "a", "args", {"text": "{{ item }}" + text})
    d.studio.call(d.studio.document.set_setting, "b", "args", {"text": text})
    return d.do("debug.rerun")


def asking(d, *steps):
    d.studio.wait(lambda: [question["step"] for question in d.view.run.waiting] == list(steps))


def test_a_consent_covers_one_node_from_now_on_until_it_is_taken_back(studio):
    d = Debugging(studio, TWO)
    d.do()
    rerun_with(d, "1")
    asking(d, "a#1[0]", "a#1[1]")
    studio.call(d.view.refresh)
    studio.press("Always allow t.note for a")
    asking(d, "b#1")
    assert load_setup(d.view.path).consents == [Consent(at="a", call="t.note")]
    rerun_with(d, "2")
    asking(d, "b#1")
    assert sorted(d.calls[3:]) == ["p1", "p2", "q1", "q2"]
    rows = d.panel("breakpoints").rows
    assert rows.topLevelItem(0).text(1) == "may call t.note in reruns without asking"
    studio.press("Ask before every call again")
    rerun_with(d, "3")
    asking(d, "a#1[0]", "a#1[1]")


def test_a_consent_follows_a_rename_and_goes_with_its_node(studio):
    d = Debugging(studio, TWO)
    d.view.setup.consents = [Consent(at="b", call="t.note")]
    studio.call(studio.document.rename_node, "b", "save")
    assert d.view.setup.consents == [Consent(at="save", call="t.note")]
    d.on("save", "edit.delete")
    assert d.view.setup.consents == []
