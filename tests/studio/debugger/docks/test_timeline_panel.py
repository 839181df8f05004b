import asyncio

import pytest

from support.debugging import WITH_TOOLS, Debugging, tool
from support.graphs import document, value


def test_the_timeline_to_scale_shows_the_slow_step_and_leaves_out_a_pause(studio):
    slow = tool("nap", seconds=0.6)
    d = Debugging(
        studio, document("start-slow-last-done start-quick", top=WITH_TOOLS, slow=slow, quick=value(1), last=value(2))
    )
    d.on("last", "debug.toggle_breakpoint")
    run = d.do()
    paused_at = run.timeline.clock
    studio.run(asyncio.sleep(0.5))
    d.do("debug.continue")
    studio.trigger("debug.to_scale")
    lanes = d.panel("timeline").lanes
    chips = {name: lanes.chip(run.trace.by_id[f"{name}#1"]) for name in ("slow", "quick", "last")}
    assert run.timeline.clock - paused_at < 0.5 <= paused_at
    assert chips["slow"].width() > 2 * chips["quick"].width() and chips["slow"].right() <= chips["last"].left()
    d.click_step("slow#1")
    assert d.view.step.step == "slow#1"
    studio.call(lanes.zoom_by, 4, 0)
    assert lanes.chip(run.trace.by_id["slow#1"]).width() == pytest.approx(4 * chips["slow"].width(), rel=0.05)
