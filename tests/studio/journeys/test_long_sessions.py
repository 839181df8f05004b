"""A window that stays open all day."""

import gc

from PySide6.QtWidgets import QApplication

from stepwire.debug.child import Child
from stepwire.debug.run_mirror import RunMirror
from stepwire.graph.program import Program
from stepwire.journal.trace import Trace
from support.debugging import WITH_TOOLS, Debugging, tool
from support.graphs import document, finish


def census():
    gc.collect()
    kinds = [type(one) for one in gc.get_objects()]
    return [len(QApplication.allWidgets()), *(kinds.count(kind) for kind in (RunMirror, Trace, Program, Child))]


def test_past_runs_leave_no_widget_trace_or_process_behind(studio):
    d = Debugging(studio, document("start-a-done", top=WITH_TOOLS, a=tool("read", text="one"), done=finish("a")))

    def run(times):
        assert {d.do().status for _ in range(times)} == {"finished"}

    run(3)
    before = census()
    run(20)
    studio.wait(lambda: all(now <= then for now, then in zip(census(), before, strict=True)))
    assert len(d.calls) == 23
