"""The nodes at which failing cases part from passing ones.

A *way* out of a node is one of its ports, or failing there. Among the cases that came to a node, those that took one
way are compared with the rest. So a node after a fork is not blamed for the cases that the fork sent to it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

from stepwire.errors import counted
from stepwire.evaluation.results import Cell, Evaluation

_FAILING = "error"
_SIGNIFICANT = 0.05


@dataclass(slots=True)
class Parting:
    node: str
    """Its path, such as `refund/check`."""
    port: str
    cases: list[int]
    """Those that took this way."""
    failing: int
    others: int
    """The cases that came to the node and never took this way."""
    others_failing: int
    strength: float
    """From 0 to 1: how closely failing goes with taking this way (the phi coefficient)."""
    could_be_chance: bool

    @property
    def text(self) -> str:
        others = f"{self.others_failing:,} of the other {self.others:,}"
        if self.port == _FAILING:
            return f"It goes wrong in {counted(len(self.cases), 'case')}: {self.failing:,} fail, against {others}."
        return f"{self.failing:,} of {len(self.cases):,} that leave by “{self.port}” fail, against {others}."


def partings_of(evaluation: Evaluation, variant: str) -> list[Parting]:
    """The clearest first. Repeats are no new evidence, so a case counts once: by a failing repeat, if it has one."""
    cells: dict[int, Cell] = {}
    for cell in sorted(evaluation.cells, key=lambda cell: cell.repeat):
        if cell.variant == variant and (cell.case not in cells or (cells[cell.case].passed and not cell.passed)):
            cells[cell.case] = cell
    failing = {case for case, cell in cells.items() if not cell.passed}
    takers: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for case, cell in cells.items():
        for node, port in _ways(cell):
            takers[node][port].add(case)
    comparisons = sum(len(ways) - 1 for ways in takers.values())
    found = []
    for node, ways in takers.items():
        visitors = set[int]().union(*ways.values())
        for port, cases in ways.items():
            if parting := _parting(node, port, cases, visitors - cases, failing, comparisons):
                found.append(parting)
    return sorted(found, key=lambda one: (one.could_be_chance, -one.strength * sqrt(len(one.cases) + one.others)))


def _ways(cell: Cell) -> list[tuple[str, str]]:
    """A step with no port has either failed with no wire to take, or is an end."""
    failed_at = cell.error and cell.error["node"]
    return [(node, port or (_FAILING if node.partition("/")[0] == failed_at else "")) for node, port in cell.path]


def _parting(
    node: str, port: str, cases: set[int], others: set[int], failing: set[int], comparisons: int
) -> Parting | None:
    """None unless cases that take the way fail more often than the others."""
    here, elsewhere, total = len(cases & failing), len(others & failing), len(cases) + len(others)
    excess = here * len(others) - elsewhere * len(cases)
    if excess <= 0 or not port:
        return None
    spread = sqrt(len(cases) * len(others) * (here + elsewhere) * (total - here - elsewhere))
    # A chi-squared test with Yates's correction. With many ways, one stands out by luck, so the bar rises with them.
    deviations = max(excess - total / 2, 0) * sqrt(total) / spread
    chance = 2 * NormalDist().cdf(-deviations) * comparisons
    return Parting(node, port, sorted(cases), here, len(others), elsewhere, excess / spread, chance > _SIGNIFICANT)
