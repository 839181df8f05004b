import random

import pytest

import stepwire
from stepwire.errors import StorageError
from stepwire.journal.archive import import_run, save_run
from stepwire.journal.packing import MARK
from stepwire.journal.store import default_journal
from support.databases import on_disk
from support.graphs import LIST, call, document, finish, question, required, value

KEPT = {"scope": "conversation"}
STATE = {"text": required("string"), "log": LIST | KEPT}
NOTE = value({"role": "user", "content": "{{ text }}"}, output="log")
GROWING = {
    "sent whole": (STATE, NOTE, "{{ log }}"),
    "sent in a window": (STATE, NOTE, "{{ log[-4:] }}"),
    "sent in a long window": (STATE, NOTE, "{{ log[-50:] }}"),
    "sent as text": (STATE, NOTE, "So far, before {{ text }}: {{ log }}"),
    "sent as other items": (STATE, NOTE, "{{ log | map(attribute='content') }}"),
    "one text": (STATE | {"log": KEPT | {"default": ""}}, value("{{ log }}{{ text }}", output="log"), "{{ log }}"),
    "fields": (STATE | {"log": KEPT | {"merge": "update"}}, value("{{ {text: 1} }}", output="log"), "{{ log }}"),
}


def turns(bench, graph, count, conversation="c"):
    program = bench.program(graph)
    texts = [random.Random(f"{conversation}{turn}").randbytes(300).hex() for turn in range(count)]
    return [stepwire.run(program, {"text": text}, conversation=conversation) for text in texts], texts


def stored_bytes():
    sizes = "(SELECT total(length(records)) FROM chunks) + (SELECT total(length(data) + 32) FROM pieces)"
    return default_journal().rows(f"SELECT {sizes}")[0][0]


@pytest.mark.parametrize("shape", GROWING)
def test_a_late_turn_takes_no_more_room_than_an_early_one(bench, shape):
    state, note, sent = GROWING[shape]
    bench.tools["count"] = lambda sent: len(sent)
    graph = document("start-note-send-done", state, note=note, send=call("count", {"sent": sent}), done=finish("log"))
    program, chance, sizes = bench.program(graph), random.Random(0), []
    for _ in range(4):
        for _ in range(40):
            result = stepwire.run(program, {"text": chance.randbytes(150).hex()}, conversation="c")
        sizes.append(stored_bytes())
    assert sizes[3] - sizes[2] < 1.3 * (sizes[1] - sizes[0])
    assert default_journal().open(result.run).events[-1].outputs == result.outputs


def test_a_run_opens_resumes_reruns_and_is_saved_after_all_others_have_gone(bench, tmp_path):
    graph = document("start-note-done", STATE, {"id": "g"}, note=NOTE, done=finish("log"))
    results, texts = turns(bench, graph, 40)
    asking = document("start-ask:yes-done", STATE, {"id": "g"}, ask=question("?"), done=finish("log"))
    waiting = bench.run(asking, {"text": ""}, conversation="c")
    journal, kept = default_journal(), results.pop(30)
    journal.delete(*(result.run for result in results))
    assert bench.rerun(kept, graph).outputs == kept.outputs
    save_run(journal.open(kept.run), tmp_path / "run")
    journal.prune(older_than=0)
    assert [message["content"] for message in bench.resume(waiting, {"ask": "yes"}).outputs["log"]] == texts
    journal.prune(older_than=0)
    assert journal.rows("SELECT * FROM pieces") == journal.rows("SELECT * FROM roots") == []
    assert journal.open(import_run(tmp_path / "run")).events[-1].outputs == kept.outputs


def test_text_goes_with_the_last_run_that_has_it(bench, home):
    results, texts = turns(bench, document("start-note-done", STATE, note=NOTE), 40)
    default_journal().delete(*(result.run for result in results[30:]))
    assert on_disk(home, texts[29][:30]).count("runs.sqlite") == 1
    assert not any(name.startswith("runs") for name in on_disk(home, texts[30][:30]))


def test_pruning_by_size_counts_what_runs_share_once(bench):
    graph = document("start-note-done", STATE, note=NOTE)
    turns(bench, graph, 40, "old")
    turns(bench, graph, 40, "new")
    journal, limit = default_journal(), int(stored_bytes() * 0.8)
    journal.prune(most_bytes=limit)
    assert 0.6 * limit < stored_bytes() <= limit
    assert len(journal.runs(conversation=(None, "new"))) == 40


def test_a_shared_value_may_look_like_a_reference(bench):
    log = [{MARK: number, "text": "x" * 100} for number in range(40)]
    result = bench.run(document("start-done", STATE, done=finish("log")), {"text": MARK * 900}, remembered={"log": log})
    stored = default_journal().open(result.run)
    assert (stored.spec.inputs["text"], stored.events[-1].outputs["log"]) == (MARK * 900, log)


def test_a_damaged_piece_is_noticed(bench):
    result = bench.run(document("start-done", STATE), {"text": "x" * 5000}, conversation="c")
    default_journal().rows("UPDATE pieces SET data = CAST(replace(data, 'x', 'y') AS BLOB) WHERE level = 0")
    with pytest.raises(StorageError, match="damaged"):
        default_journal().open(result.run)
