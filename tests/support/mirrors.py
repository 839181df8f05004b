"""A run as a client of the debug protocol gets it, and a graph with every shape of step."""

import asyncio
import json

from stepwire.debug.run_mirror import RunMirror
from stepwire.debug.session import Session
from support.bench import say
from support.graphs import LIST, NUMBER, branch, collect, document, finish, include, value

BUSY = document(
    "start-add-slow-all add-each-all add-sub-all all-more more:yes-add more:else-done",
    {"n": NUMBER, "seen": LIST},
    add=value("{{ n + 1 }}", output="n"),
    slow=say("slow", 0.002),
    each=say("{{ item }}", for_each=["p{{ n }}", "q{{ n }}"], output="seen", write="extend"),
    sub=include(document("start-x-done start-y-done", x=say("x"), y=say("y", 0.001))),
    all=collect(),
    more=branch(yes="n < 3"),
    done=finish("seen"),
)


def ask(session, **request):
    return asyncio.run(session.handle(request))


def mirror_of(result):
    return RunMirror.unpacked(json.loads(json.dumps(ask(Session(), do="read", run=result.run)["value"])))
