"""Evaluations that are made by hand."""

from stepwire.evaluation.file import ScoreRule, Variant
from stepwire.evaluation.results import Case, Cell, Evaluation, Heading, Score


def cell(case, passed=True, *, variant="now", repeat=0, expected=None, got=None, **more):
    score = Score(None if passed is None else float(passed), expected=expected, got=got)
    return Cell(case, variant, repeat, [], **{"scores": {"right": score}} | more)


def evaluation_of(cells):
    count, variants = 1 + max(one.case for one in cells), {one.variant: Variant() for one in cells}
    heading = Heading("id", "", "", "", "", 0, "finished", count, 1, variants, {"right": ScoreRule(match="label")}, {})
    return Evaluation(heading, [Case(str(n), str(n + 1), {"text": f"case {n}"}, [{}]) for n in range(count)], cells)
