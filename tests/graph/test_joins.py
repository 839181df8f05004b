import pytest

from stepwire.graph.joins import JoinRule, TurnedAway
from stepwire.graph.plan import Plan

IDS = ["start", "order", "risk", "note", "stock", "gather", "refund"]
RISK, GATHER, REFUND = map(IDS.index, ("risk", "gather", "refund"))
WIRES = "start-order start-risk start-stock risk-note order-gather note-gather gather-refund stock-refund"


def rule_after_a_turn(gather_needs, more_wires="", failed=False, runs=1):
    """The example in the module's docstring, once `risk` has left by a port with no wire."""
    pairs = (wire.split("-") for wire in f"{WIRES} {more_wires}".split())
    plan = Plan(IDS, [(source, "next", target, None) for source, target in pairs], ["start"])
    rule = JoinRule(plan, [gather_needs if name == "gather" else "all" for name in IDS])
    rule.step_left(RISK, plan.way_out(RISK, "else"), failed, runs)
    return rule


@pytest.mark.parametrize(
    ("gather_needs", "more_wires", "failed", "skipped"),
    [
        ("all", "", False, [True, True]),
        ("any", "", True, [False, False]),
        ("any", "note-refund", False, [False, True]),
        ("no_failure", "", False, [False, False]),
        ("no_failure", "", True, [True, True]),
    ],
)
def test_which_of_two_joins_in_a_row_are_skipped(gather_needs, more_wires, failed, skipped):
    rule = rule_after_a_turn(gather_needs, more_wires, failed)
    assert [bool(rule.decide(join)) for join in (GATHER, REFUND)] == skipped


def test_a_turn_counts_for_a_join_once():
    rule = rule_after_a_turn("all")
    assert [rule.decide(GATHER), rule.decide(GATHER)] == [{TurnedAway(RISK, "else", False): 1}, {}]


def test_a_turn_is_waived_only_in_the_runs_in_which_the_join_ran():
    rule = rule_after_a_turn("any", runs=0b011)
    assert rule.decide(GATHER, runs=0b101) == {}
    assert rule.decide(REFUND, runs=0b111) == {TurnedAway(RISK, "else", False): 0b010}
