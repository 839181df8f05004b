import os
import sys

from stepwire.services.tools import tool


def test_an_edit_of_the_same_size_and_time_is_picked_up(shed):
    shed.write("import helper\ndef get(): return helper.VALUE")
    helper = shed.write("VALUE = 1", "helper.py")
    assert shed.value("kit.get") == 1
    for number in (2, 3, 4):
        stat = helper.stat()
        helper.write_text(f"VALUE = {number}")
        os.utime(helper, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert shed.value("kit.get") == number
    assert len([m for m in sys.modules.copy().values() if vars(m).get("__file__") == str(helper)]) == 2


def test_a_module_keeps_its_state_until_it_is_edited(shed):
    shed.write("seen = []\ndef count():\n    seen.append(1)\n    return len(seen)")
    assert [shed.value("kit.count") for _ in range(3)] == [1, 2, 3]


def test_neighbours_of_one_name_do_not_mix(shed):
    shed.top = {"tools": {side: {"python": f"{side}/my-tools.py"} for side in ("left", "right")}}
    for side in ("left", "right"):
        shed.write(f"NAME = {side!r}", f"{side}/helpers.py")
        shed.write("from helpers import NAME", f"{side}/lib/inner.py")
        code = "from . import helpers\ndef name():\n    import lib.inner\n    return [helpers.NAME, lib.inner.NAME]"
        shed.write(code, f"{side}/my-tools.py")
    assert [shed.value("left.name"), shed.value("right.name")] == [["left"] * 2, ["right"] * 2]
    assert "helpers" not in sys.modules


def test_a_file_may_share_its_name_with_a_module_that_it_imports(shed):
    shed.top = {"tools": {"days": {"python": "calendar.py"}}}
    path = shed.write("", "calendar.py")
    path.write_bytes("import calendar\r\ndef leap(year): return ['é', calendar.isleap(year)]\r\n".encode("utf-8-sig"))
    assert shed.value("days.leap", year=2028) == ["é", True]


def test_a_failed_import_is_explained_and_tried_again(shed):
    shed.write("print('loading')\nimport helper\ndef get(): return helper.VALUE")
    answer = shed.answer("kit.get")
    assert answer.error["message"].startswith("Importing kit.py failed. ModuleNotFoundError: No module named 'helper'")
    assert answer.notes["printed"] == "loading\n" and 'kit.py", line 2' in answer.notes["traceback"]
    shed.write("VALUE = 5", "helper.py")
    assert shed.value("kit.get") == 5


def test_an_import_has_its_own_time_limit(shed, monkeypatch):
    shed.write("import time\ntime.sleep(0.6)\nasync def get(): return 1")
    assert shed.answer("kit.get", timeout=0.3).value == 1
    monkeypatch.setattr(tool, "SET_UP_SECONDS", 0.1)
    shed.write("import time\ntime.sleep(5)\ndef get(): return 1")
    error = shed.answer("kit.get", timeout=0.1).error
    assert error == {"kind": "tool", "message": "Importing kit.py took more than 0.1 seconds."}


def test_a_neighbour_that_was_missing_at_a_call_is_found_once_it_exists(shed):
    shed.write("def get():\n    import helper\n    return helper.VALUE")
    assert "No module named 'helper'" in shed.error("kit.get")["message"]
    shed.write("VALUE = 5", "helper.py")
    assert shed.value("kit.get") == 5
