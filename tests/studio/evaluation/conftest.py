import pytest

from support.evaluation_page import Evaluating


@pytest.fixture
def e(studio, inspector):
    return Evaluating(studio, inspector)
