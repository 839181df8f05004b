from stepwire.services.tools.needs import tool_needs
from support.graphs import call, document


def test_an_export_learns_what_the_tools_need(shed):
    shed.write("import json, jinja2, stepwire\ndef f():\n    from lib.sql import run\n    import not_installed")
    shed.write("from . import util", "lib/sql.py")
    for name in ("lib/__init__.py", "lib/util.py", "unused.py", "server.py"):
        shed.write("", name)
    server = {"mcp": {"command": "python", "args": ["server.py", "--fast"]}}
    shed.top = {"tools": {"kit": {"python": "kit.py", "data": ["a.db"]}, "own": server}, "access": {"folder": "docs"}}
    needs = tool_needs(shed.program(document("start-a-b", a=call("calculator"), b=call("date_time"))))
    files = {path.relative_to(shed.folder).as_posix() for path in needs.files}
    assert files == {"kit.py", "lib/__init__.py", "lib/sql.py", "lib/util.py", "server.py"}
    assert {name.lower() for name in needs.packages} == {"jinja2", "mcp", "tzdata"}
    assert needs.unknown == {"not_installed"}
