from stepwire.journal.store import default_journal
from support.debugging import GREETING, Debugging


def test_a_run_travels_as_a_file(studio):
    d = Debugging(studio, GREETING)
    run, file = d.do(), studio.folder / "one.stepwire-run"
    studio.trigger("run.save_file")
    studio.choose(file)
    studio.wait(lambda: "Saved" in studio.messages())
    default_journal().delete(run.id)
    studio.trigger("run.clear")
    studio.trigger("run.open_file")
    studio.choose(file)
    assert studio.wait(lambda: d.view.run and d.view.run.trace.ended).outputs == {"a": 42}
