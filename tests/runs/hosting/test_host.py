import asyncio
import gc

from stepwire.engine.run import Run
from stepwire.graph.program import Program
from stepwire.runs.hosting.graphs import Graphs
from stepwire.runs.hosting.host import MOST_CRASHES, Host
from stepwire.runs.hosting.live import LiveRun, Place
from stepwire.runs.hosting.orders import Order, Sending
from stepwire.runs.hosting.stream import follow
from support.served import GRAPHS, Served


def host_of(folder, name=""):
    Served(folder)
    return Host(Graphs([folder / f"{graph}.json" for graph in GRAPHS], name), most_runs=10)


def test_nothing_of_a_run_stays_in_memory(tmp_path):
    def kept():
        gc.collect()
        return sum(type(one) in (Run, LiveRun, Program, asyncio.Lock, asyncio.Task) for one in gc.get_objects())

    async def serve(host, rounds):
        for number in rounds:
            run = await host.start(Order(host.graphs.find("ask"), {}, sending=Sending(str(number))))
            assert [batch async for batch in follow(host, run, Place(0))]
            await (host.answer(run, {"ok": "yes"}) if number % 2 else host.cancel(run))
            await host.settled(run)

    async def counts():
        host = host_of(tmp_path)
        await serve(host, range(4))
        before = kept()
        await serve(host, range(4, 24))
        return before, kept()

    before, after = asyncio.run(counts())
    assert after <= before


def test_whoever_waits_for_a_run_that_another_server_gave_up_gets_its_result(tmp_path):
    async def check():
        old, new = host_of(tmp_path), host_of(tmp_path)
        run = await old.start(Order(old.graphs.find("gate"), {"text": "over"}))
        await _reached_gate(old, run)
        waiter = asyncio.create_task(new.settled(run))
        await old.close(0, lambda: False)
        (tmp_path / "over").touch()
        assert (await waiter).outputs == {"held": "held over"}

    asyncio.run(check())


def test_servers_with_other_names_share_no_runs(tmp_path):
    async def check():
        one, other = host_of(tmp_path, "one"), host_of(tmp_path, "other")
        runs = [await host.start(Order(host.graphs.find("ask"), {}, sending=Sending("same"))) for host in (one, other)]
        await asyncio.gather(one.settled(runs[0]), other.settled(runs[1]))
        assert [[summary.run for summary in host.ledger.runs(10)] for host in (one, other)] == [runs[:1], runs[1:]]

    asyncio.run(check())


def test_a_run_at_which_the_server_keeps_dying_is_given_up(tmp_path, caplog):
    async def die(host, run):
        """Leaves the journal as a kill would: the run has no end."""
        live = host.carrier.live[run]
        await live.saved()
        live.run._reporter.recorder.close()
        live.run._reporter.recorder = None
        host.carrier.closing = True
        live.run.stop()
        await live.task

    async def lives():
        host = host_of(tmp_path)
        run, count = await host.start(Order(host.graphs.find("gate"), {"text": "never"})), 0
        await _reached_gate(host, run)
        while run in host.carrier.live:
            await die(host, run)
            host = host_of(tmp_path)
            count += await host.recover()
        return count

    assert asyncio.run(lives()) == MOST_CRASHES
    assert "was not resumed" in caplog.text


async def _reached_gate(host, run):
    await host.accepted(run)
    while "held#1" not in [getattr(event, "step", "") for event in host.ledger.journal.open(run).events]:
        await asyncio.sleep(0.01)
