import asyncio

import stepwire
from stepwire import launch
from stepwire.evaluation.capture import capture, with_files_beside
from stepwire.graph.file import save_document
from stepwire.journal.store import default_journal
from support.graphs import document, finish, question, required, value

SAID = {"said": {"merge": "append", "scope": "conversation"}}
CHAT = document(
    "start-note-done", {"text": required("string")} | SAID, note=value("{{ text }}", output="said"), done=finish("said")
)


def loaded(graph, folder):
    save_document(graph, folder / "graph.json")
    return stepwire.load(folder / "graph.json")


def test_a_chat_turn_brings_the_turns_before_it_and_none_after(tmp_path):
    graph = loaded(CHAT, tmp_path)
    stepwire.run(graph, {"text": "someone else"}, conversation="bob")
    runs = [stepwire.run(graph, {"text": str(n)}, conversation="ann").run for n in range(13)]
    second, late = (capture(default_journal(), runs[n]) for n in (1, 11))
    assert (second.row, second.outputs) == ({"turns": ["0", "1"]}, {"said": ["0", "1"]})
    assert late.row == {"turns": [str(n) for n in range(2, 12)], "remembered": {"said": ["0", "1"]}}


def test_peoples_answers_and_files_outlive_the_run(tmp_path):
    (tmp_path / "bill.txt").write_text("12 euros")
    graph = loaded(
        document("start-review review:no-done", {"bill": required("file")}, review=question("Pay?")), tmp_path
    )
    waiting = stepwire.run(graph, {"bill": tmp_path / "bill.txt"})

    async def answer():
        await (await launch.resume(waiting.run, {"review#1": "no"})).execute()

    asyncio.run(answer())
    row = with_files_beside(capture(default_journal(), waiting.run).row, tmp_path / "graph.eval.json")
    default_journal().delete(waiting.run)
    assert row["answers"] == {"review": "no"}
    assert row["bill"].startswith("graph.cases/") and (tmp_path / row["bill"]).read_text() == "12 euros"
