"""An evaluation as JUnit XML: a suite for each variant with a test for each cell, and one test for the whole.

A CI system fails the build for any failure in the file, so the file has failures only if the evaluation has failed.
"""

from __future__ import annotations

from stepwire.evaluation.summary import Summary
from stepwire.evaluation.wording import failure_text
from stepwire.headless.testing.junit import Check, suites_xml


def evaluation_xml(summary: Summary) -> bytes:
    evaluation, heading = summary.evaluation, summary.evaluation.heading
    suites: dict[str, list[Check]] = {f"{heading.name}.{variant}": [] for variant in heading.variants}
    for cell in sorted(evaluation.cells, key=lambda cell: (cell.case, cell.repeat)):
        group = f"{heading.name}.{cell.variant}"
        name = evaluation.cases[cell.case].name + (f", repeat {cell.repeat + 1}" if heading.repeats > 1 else "")
        failure = [] if cell.passed else [failure_text(cell), f"Run {cell.run}"]
        suites[group].append(Check(group, name, heading.file, cell.seconds, failure, summary.passed))
    if heading.require or summary.unmet:
        suites[heading.name] = [Check(heading.name, "requirements", heading.file, 0.0, summary.unmet)]
    return suites_xml(suites)
