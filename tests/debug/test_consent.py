import pytest

from stepwire.debug.consent import Consent, consent_for
from stepwire.engine.events import CallStarted
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import build_program
from support.graphs import document, include, value

PROGRAM = build_program(document("start-sub-done", sub=include(document("start-agent-done", agent=value(1)))))
RERUN, PAY = RunSpec(parent="old"), {"tool": "shop.pay", "args": {}}


def asked(request=PAY, number=-1, kind="approval"):
    return CallStarted("sub#2[3]/agent#1/shop.pay#4", number, 0, kind, {"call": request}, True, "")


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        (PAY, "shop.pay"),
        (PAY | {"fallbacks": {"tools": ["bank.pay"]}}, "shop.pay or bank.pay"),
        ({"op": "forget", "scope": "shared"}, "forget (shared memory)"),
    ],
)
def test_a_consent_names_the_node_and_all_that_it_would_call(request_, name):
    assert consent_for(asked(request_), PROGRAM, RERUN) == Consent(at="sub/agent", call=name)


@pytest.mark.parametrize(
    ("question", "spec"),
    [
        (asked(kind="human", number=0), RERUN),
        (asked(number=0), RERUN),
        (asked({"unknown": "service"}), RERUN),
        (asked(), RunSpec(ask_before_effects=True)),
        (asked(), RunSpec(parent="old", ask_before_effects=True)),
    ],
)
def test_no_consent_stands_in_for_a_person(question, spec):
    assert consent_for(question, PROGRAM, spec) is None
