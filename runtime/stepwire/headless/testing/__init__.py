"""Tests of graphs: a run kept as a file beside its graph, and replayed with no model, network or side effect."""

from stepwire.headless.testing.case import find_tests
from stepwire.headless.testing.recording import save_test
from stepwire.headless.testing.runner import Outcome, run_test

__all__ = ["Outcome", "find_tests", "run_test", "save_test"]
