import csv

from stepwire_studio import debugger
from stepwire_studio.evaluation.batch_page import BatchPage
from support.debugging import TOOLS, WITH_TOOLS, tool
from support.evaluations import two_calls
from support.graphs import document, finish, required

GRAPH = document(
    "start-half-note-done",
    {"n": required("number")},
    WITH_TOOLS,
    half=tool("half", n="{{ n }}") | {"idempotent": True},
    note=tool("note", text="row {{ n }}"),
    done=finish("half"),
)


def test_a_batch_runs_is_mended_and_is_saved_with_no_effect_repeated(studio):
    (studio.folder / "tools.py").write_text(TOOLS)
    (table := studio.folder / "rows.csv").write_text("n\n5\n0\n2\n")
    window = studio.open(GRAPH)
    tab = window.tab
    studio.trigger("run.batch")
    studio.choose(table)
    page = studio.wait(lambda: window.findChild(BatchPage))
    studio.wait(lambda: page.bar.status.text().startswith("3 rows."))
    studio.press("Run the Batch")
    studio.press("Allow")
    studio.wait(lambda: page.bar.status.text().startswith("2 of 3 rows finished."))
    studio.call(tab.document.set_setting, "half", "args", {"n": "{{ n or 1 }}"})
    studio.press("Carry On")
    studio.press("Save as a Table…")
    studio.choose(saved := studio.folder / "results.csv")
    studio.wait(saved.exists)
    rows = list(csv.DictReader(saved.read_text(encoding="utf-8-sig").splitlines()))
    assert [float(row["half"]) for row in rows] == [2, 10, 5] and {"tokens", "cost", "seconds"} <= rows[0].keys()

    studio.press("Run Again")
    assert studio.dialog().accessibleName() == "These rows have run before"
    studio.press("Cancel")
    assert len((studio.folder / "calls.txt").read_text().splitlines()) == 3
    studio.call(window.show_tab, tab)
    studio.call(window.show_dock, "history")
    history = debugger.of(window).panels["history"]
    studio.wait(lambda: history.listing.entries)
    assert [history.rows.topLevelItem(n).text(2) for n in range(history.rows.topLevelItemCount())] == [
        "Batch: 4 runs, 1 failed"
    ]


def test_a_batch_asks_for_its_column_and_says_what_it_will_cost_before_it_calls(studio, serve):
    server = serve("Yes")
    (table := studio.folder / "rows.csv").write_text("Colour\nred\nblue\nred\n")
    window = studio.open(two_calls())
    studio.trigger("run.batch")
    studio.choose(table)
    studio.press("Use the Table")
    page = studio.wait(lambda: window.findChild(BatchPage))
    studio.wait(lambda: page.bar.status.text().startswith("3 rows. About 6 model calls, for about $"))
    assert not server.requests
