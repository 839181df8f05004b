from collections import Counter

from stepwire.debug.timeline import Moment
from stepwire.engine.calls import Answer
from stepwire.engine.events import CallEnded
from support.graphs import branch, document, include, value
from support.mirrors import BUSY, mirror_of


def test_every_moment_is_pictured_as_a_count_from_the_start_would(bench):
    run = mirror_of(bench.run(BUSY))
    timeline, top = run.timeline, run.timeline.top
    for moment in (Moment(step, after) for step in run.trace.steps for after in (False, True)):
        tick, picture = timeline.tick_of(moment), timeline.picture("", moment)
        begun = [step for step in top if timeline.began[step.position] <= tick]
        assert {name: node.visits for name, node in picture.nodes.items() if node.visits} == Counter(
            s.node for s in begun
        )
        left = Counter((step.node, step.port) for step in begun if step.port and timeline.ended[step.position] <= tick)
        assert {wire[:2]: times for wire, times in picture.wires.items()} == left


def test_a_warning_shows_once_on_its_step_and_on_those_around_it(bench):
    run = mirror_of(bench.run(BUSY))
    run.add(CallEnded(f"sub#1/{node}#1", 0, 0, Answer(notes={"warning": "Cut short."})) for node in "xy")
    warned = {step.step: len(found) for step in run.trace.steps if (found := run.timeline.warnings_of(step))}
    assert warned == {"sub#1": 1, "sub#1/x#1": 1, "sub#1/y#1": 1}


def test_a_subgraph_is_pictured_as_the_item_in_focus_went_through_it(bench):
    inner = document(
        "start-size size:yes-big size:else-small big-done small-done",
        {"n": {"input": True}},
        size=branch(yes="n > 1"),
        big=value("{{ n }}"),
        small=value("{{ n }}"),
    )
    each = include(inner, for_each=[1, 2, 3], inputs={"n": "{{ item }}"})
    timeline = mirror_of(bench.run(document("start-each-done", each=each))).timeline
    first, second, _ = timeline.steps_of("each")[0].children
    for focus in (second, second.children[0]):
        picture = timeline.picture("each", focus=focus)
        assert picture.nodes["big"].step.result == 2
        assert {node.visits for node in picture.nodes.values()} == set(picture.wires.values()) == {1}
        assert "small" not in picture.nodes
        assert {wire[1] for wire in picture.wires if wire[0] == "size"} == {"yes"}
    assert timeline.latest_of("each/size", timeline.tick, first).port == "else"
    assert {"big", "small"} <= set(timeline.picture("each", focus=timeline.last_end).nodes)
