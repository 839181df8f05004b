"""Test results in the JUnit XML form that CI systems read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from stepwire.headless.testing.runner import Outcome

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(outcomes: Sequence[Outcome]) -> bytes:
    failed = sum(not outcome.passed for outcome in outcomes)
    seconds = sum(outcome.seconds for outcome in outcomes)
    totals = {"tests": str(len(outcomes)), "failures": str(failed), "errors": "0", "time": f"{seconds:.3f}"}
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals, name="stepwire")
    for outcome in outcomes:
        graph, _, name = outcome.name.partition(".")
        about = {"classname": graph, "name": name or graph, "file": str(outcome.path), "time": f"{outcome.seconds:.3f}"}
        case = SubElement(suite, "testcase", about)
        if not outcome.passed:
            SubElement(case, "failure", message=outcome.failures[0]).text = "\n".join([*outcome.failures, outcome.diff])
    text = _NOT_IN_XML.sub("\ufffd", tostring(suites, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
