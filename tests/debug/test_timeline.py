from collections import Counter

from stepwire.debug.timeline import Moment
from stepwire.engine.calls import Answer
from stepwire.engine.events import CallEnded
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
