import pytest


@pytest.fixture
def docs(shed):
    shed.top = {"access": {"folder": "docs"}}
    shed.write("# Bees\n\nBees make honey.\n\nThe queen lays eggs.\nWorkers feed her.\n", "docs/bees.md")
    shed.write("You can send goods back within 30 days, and we repay the price.", "docs/shop/returns.txt")
    return shed.folder / "docs"


@pytest.fixture
def paths(shed, docs):
    return lambda query, **args: [hit["path"] for hit in shed.value("search_files", query=query, **args)]
