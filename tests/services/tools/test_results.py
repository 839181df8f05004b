import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from stepwire.services.tools import results


@dataclass(frozen=True)
class Page:
    rows: object


class Report(BaseModel):
    rows: Iterable[int]


SHAPES = [lambda rows: {"rows": rows}, Page, lambda rows: Report(rows=rows)]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("shape", SHAPES)
def test_an_iterator_at_any_depth_becomes_a_list(shed, shape):
    shed.functions = {"get": lambda: (1, shape(n for n in range(3)))}
    assert shed.value("get") == [1, {"rows": [0, 1, 2]}]


@pytest.mark.parametrize("shape", SHAPES)
def test_an_endless_one_fails_its_call(shed, monkeypatch, shape):
    async def awaited():
        return [shape(itertools.count())]

    monkeypatch.setattr(results, "MAX_ITEMS", 1000)
    shed.functions = {"plain": lambda: [shape(itertools.count())], "awaited": awaited}
    assert shed.error("plain")["kind"] == shed.error("awaited")["kind"] == "type"


def test_endless_text_is_given_up_by_its_size(shed):
    shed.functions = {"get": lambda: {"rows": itertools.repeat("x" * 10**6)}}
    assert "bytes" in shed.error("get")["message"]
