"""The samples with their real tools. Model nodes are mocked, or replayed from the tests beside each sample."""

import asyncio
import itertools
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import stepwire
from samples.open_meteo import serving
from stepwire import launch
from stepwire.engine.spec import RunSpec
from stepwire.graph.checks import check
from stepwire.graph.file import document_text, read_document, save_document
from stepwire.headless.testing import find_tests, run_test

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_graphs"
TESTS = find_tests(SAMPLES)
GRAPHS = sorted(set(SAMPLES.rglob("*.json")) - set(TESTS) - set(SAMPLES.rglob("*.eval.json")))


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples", ignore=shutil.ignore_patterns("*.db"))


def outputs(path, inputs, answer=None, **mocks):
    async def running():
        result = await (await launch.start(stepwire.load(path), RunSpec(inputs=inputs, pins=mocks))).execute()
        if answer:
            result = await (await launch.resume(result.run, {result.waiting[0]["step"]: answer})).execute()
        assert result.status == "finished", result
        return result.outputs

    return asyncio.run(running())


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_a_sample_is_sound_and_tidy(path):
    graph = read_document(path)
    assert check(graph, path) == []
    assert document_text(graph) == path.read_text(encoding="utf-8")
    assert graph["annotations"] and set(graph["layout"]) == {node["id"] for node in graph["nodes"]}
    boxes = [[*corner, 200, 84] for corner in graph["layout"].values()]
    boxes += [note["rect"] for note in graph["annotations"] if note["kind"] == "note"]
    for one, other in itertools.combinations(boxes, 2):
        assert any(a[axis] + a[axis + 2] <= b[axis] for a, b in ((one, other), (other, one)) for axis in (0, 1))


@pytest.mark.parametrize("path", TESTS, ids=lambda path: path.name.removesuffix(".test.json"))
def test_a_recorded_run_still_holds(path):
    outcome = asyncio.run(run_test(path))
    assert outcome.passed, outcome


def test_the_support_desk_changes_its_shop(samples):
    desk = samples / "support_desk" / "support_desk.json"

    def reply(message, intent, answer=None, session="demo-1"):
        inputs = {"message": message, "session": session}
        return outputs(desk, inputs, answer, intent=intent, new={"address": "7 Park Row"})["reply"]

    assert "cannot refund" in reply("order 1042", "refund", "decline")
    assert "refunded 349.00" in reply("order 1042", "refund", "approve")
    assert "already been refunded" in reply("order 1042", "refund")
    assert "once it has arrived" in reply("order 1043", "refund")
    assert "cannot refund" in reply("order 2003", "refund", "decline", session="demo-2")
    assert "ticket 1" in reply("order 2003", "refund")
    assert "will go to 7 Park Row" in reply("order #1044, to 1200 Park Row", "address", "yes")
    assert "ticket 2" in reply("order 1043", "address", "yes")
    with closing(sqlite3.connect(desk.with_name("shop.db"))) as shop:
        assert shop.execute("SELECT order_id FROM refunds").fetchall() == [(1042,), (2001,), (2002,)]
        assert shop.execute("SELECT id FROM orders WHERE address = '7 Park Row'").fetchall() == [(1044,)]
        assert "already left" in shop.execute("SELECT reason FROM tickets WHERE id = 2").fetchone()[0]


def advice(path, question, city="Oslo"):
    return outputs(path, {"question": question}, intent="weather", where={"city": city}, advise="Wrap up.")["advice"]


def test_the_weather_adviser_finds_the_day(samples):
    path = samples / "weather" / "weather.json"
    with serving(path) as server:
        for words, said in [
            ("", "Oslo, Wednesday 2030-03-06: -5.9 to 2.1 °C"),
            ("tomorrow", "Thursday"),
            ("the day after tomorrow", "Friday"),
            ("at the weekend", "Saturday"),
            ("on 2030-03-10", "Sunday"),
            ("on Monday", "Monday"),
            ("in 6 days", "Tuesday"),
            ("in 7 days", "a week ahead"),
            ("on 2031-01-01", "a week ahead"),
        ]:
            assert said in advice(path, f"Oslo {words}?")
        assert server.paths == ["/v1/search", "/v1/forecast"]
        assert "could not find" in advice(path, "Will it rain?")


def test_the_weather_adviser_outlasts_an_outage(samples, monkeypatch):
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0)
    path = samples / "weather" / "weather.json"
    graph = read_document(path)
    next(node for node in graph["nodes"] if node["id"] == "forecast")["cache"] = 1e-6
    save_document(graph, path)
    with serving(path) as server:
        fresh = advice(path, "Oslo?")
        server.down = True
        assert advice(path, "Oslo?") == fresh and server.paths.count("/v1/forecast") == 3
        assert "cannot get a forecast" in advice(path, "Cairo?", "Cairo")


def test_the_examples_in_the_manual_work(tmp_path):
    page = (ROOT / "docs" / "tools.md").read_text(encoding="utf-8")
    (tmp_path / "shop.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], encoding="utf-8")
    servers, access, use = map(json.loads, re.findall(r"```json\n(.*?)```", page, re.DOTALL))
    nodes = [
        {"id": "start", "type": "start"},
        {"id": "decide", "type": "set", "value": {"tool": "shop.in_stock", "args": {"item": "kettle"}}},
        use,
        {"id": "done", "type": "end", "outputs": {"in_stock": "{{ use }}"}},
    ]
    edges = [{"from": one["id"], "to": other["id"]} for one, other in itertools.pairwise(nodes)]
    servers["tools"]["shop"] = {"python": "shop.py"}
    save_document({"format": 1, "nodes": nodes, "edges": edges} | servers | access, tmp_path / "graph.json")
    assert outputs(tmp_path / "graph.json", {}) == {"in_stock": True}
