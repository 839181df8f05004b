import random

from pydantic_core import from_json

from stepwire.engine.events import StepEnded
from stepwire.journal.packing import MARK, Packer, Unpacker
from stepwire.journal.store import default_journal
from support.bench import say
from support.graphs import LIST, call, document, finish, question, required


def journal_bytes():
    return default_journal().rows("SELECT total(length(records)) FROM chunks")[0][0]


def test_a_history_that_is_sent_with_every_call_is_stored_once(bench):
    bench.tools["reply"] = lambda messages: {"text": f"{len(messages)} " + "x" * 500}
    graph = document(
        "start-a-a(299) a:limit-done", {"log": LIST}, a=call("reply", {"messages": "{{ log }}"}, output="log")
    )
    trace = bench.trace(bench.run(graph))
    assert journal_bytes() < 300 * 1500
    last = trace.by_id["a#300"]
    assert last.calls[0].started.request["args"]["messages"] == trace.value(last, "log")


def test_resuming_does_not_store_a_large_value_again(bench):
    graph = document(
        "start-ask:yes-a-done", {"text": required("string")}, ask=question("?"), a=say("{{ text }}"), done=finish("a")
    )
    assert bench.resume(bench.run(graph, {"text": "é" * 500_000}), {"ask": "yes"}).status == "finished"
    assert journal_bytes() < 1_100_000


def test_packing_gives_back_any_value():
    rng, made = random.Random(1), [None, True, 2**70, 0.5, "", MARK, "長" * 300, {MARK: 0}]
    for _ in range(400):
        picked = [one for one in rng.choices(made, k=rng.choice([0, 2, 40])) if len(str(one)) < 2000]
        earlier = rng.choice([one for one in made if isinstance(one, list)] or [[]])
        made.append(
            rng.choice(
                [picked, earlier[rng.randrange(5) :] + picked[:2], dict(zip([MARK, "of"], picked, strict=False))]
            )
        )
    packer = Packer()
    records = from_json(b"[%b]" % b",".join(packer.encoded(StepEnded("s", 0, "finished", one)) for one in made))
    assert repr([event.result for event in Unpacker().events(records)]) == repr(made)
