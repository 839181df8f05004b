"""The shipped samples. They open as copies, with their tools and data, so that the originals stay as they are."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import GraphError, StorageError
from stepwire.graph.file import read_document
from stepwire.home import data_folder, shipped
from stepwire_studio.document import Graph, as_text

_FIRST = ("tour", "hello")


class Sample(NamedTuple):
    path: Path
    name: str
    description: str
    graph: Graph


def tour() -> Path:
    return shipped("sample_graphs") / "tour.json"


def all_samples() -> list[Sample]:
    folder, found = shipped("sample_graphs"), []
    for path in [*folder.glob("*.json"), *(one for one in folder.glob("*/*.json") if one.stem == one.parent.name)]:
        with suppress(GraphError):  # Test cases and data lie beside the graphs.
            data = read_document(path)
            if data.get("name") and data.get("description") and "nodes" in data:
                found.append(Sample(path, data["name"], as_text(data["description"]), Graph(data)))
    return sorted(found, key=lambda sample: ((*_FIRST, sample.path.stem).index(sample.path.stem), sample.name))


def copy_of(sample: Path) -> tuple[Path, bool]:
    """A copy's path, and whether it was made just now. One whose graph was never changed is used again."""
    folders = (data_folder() / "samples" / f"{sample.stem}-{number}" for number in count(1))
    copies = (folder / sample.name for folder in folders)
    try:
        original = sample.read_bytes()
        copy = next(
            one for one in copies if not one.parent.exists() or (one.is_file() and one.read_bytes() == original)
        )
        if is_new := not copy.exists():
            leave = shutil.ignore_patterns("__pycache__")
            shutil.copytree(sample.parent, copy.parent, ignore=leave, copy_function=shutil.copyfile)
    except OSError as error:
        raise StorageError(f"Cannot copy the sample {sample.name} into {data_folder()}: {error}") from None
    return copy, is_new
