"""The results of tests and evaluations in the JUnit XML form that CI systems read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

if TYPE_CHECKING:
    from stepwire.headless.testing.runner import Outcome

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Check(NamedTuple):
    group: str
    name: str
    file: str
    seconds: float
    failure: Sequence[str] = ()
    """Its message, and any lines of detail."""
    is_tolerated: bool = False
    """Its failure must not fail the build. JUnit has no word for that, so it is written as skipped."""


def junit_xml(outcomes: Sequence[Outcome]) -> bytes:
    checks = []
    for outcome in outcomes:
        graph, _, name = outcome.name.partition(".")
        failure = [] if outcome.passed else [*outcome.failures, outcome.diff]
        checks.append(Check(graph, name or graph, str(outcome.path), outcome.seconds, failure))
    return suites_xml({"stepwire": checks})


def suites_xml(suites: Mapping[str, Sequence[Check]]) -> bytes:
    root = Element("testsuites", _totals([check for checks in suites.values() for check in checks]))
    for name, checks in suites.items():
        suite = SubElement(root, "testsuite", _totals(checks), name=name)
        for check in checks:
            about = {"classname": check.group, "name": check.name, "file": check.file, "time": f"{check.seconds:.3f}"}
            case = SubElement(suite, "testcase", about)
            if check.failure:
                tag = "skipped" if check.is_tolerated else "failure"
                SubElement(case, tag, message=check.failure[0]).text = "\n".join(check.failure)
    text = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _totals(checks: Sequence[Check]) -> dict[str, str]:
    tolerated = [check.is_tolerated for check in checks if check.failure]
    return {
        "tests": str(len(checks)),
        "failures": str(tolerated.count(False)),
        "errors": "0",
        "skipped": str(tolerated.count(True)),
        "time": f"{sum(check.seconds for check in checks):.3f}",
    }
