"""The shipped samples. They open as copies, with their tools and data, so that the originals stay as they are."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import GraphError, StorageError
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import read_document
from stepwire.home import data_folder, draft_of, shipped
from stepwire.values.updates import joined_lines

_FIRST = ("tour", "hello")


class Sample(NamedTuple):
    path: Path
    name: str
    description: str
    graph: GraphIndex


def tour() -> Path:
    return shipped("sample_graphs") / "tour.json"


def all_samples() -> list[Sample]:
    folder, found = shipped("sample_graphs"), []
    for path in [*folder.glob("*.json"), *(one for one in folder.glob("*/*.json") if one.stem == one.parent.name)]:
        with suppress(GraphError):  # Test cases and data lie beside the graphs.
            data = read_document(path)
            if data.get("name") and data.get("description") and "nodes" in data:
                found.append(Sample(path, data["name"], joined_lines(data["description"]), GraphIndex(data)))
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
            _copy_whole(sample, copy.parent)
    except OSError as error:
        cause = error.strerror or "the disk may be full"  # shutil's own error is a list of every file.
        raise StorageError(f"Cannot copy the sample {sample.name} into {data_folder()}: {cause}.") from None
    return copy, is_new


def _copy_whole(sample: Path, folder: Path) -> None:
    """Copy all of the sample or none: the disk may fill up, and another studio may be making the same copy."""

    def left_out(_: str, names: list[str]) -> list[str]:
        has_own_folder = sample.parent.name == sample.stem
        return ["__pycache__"] if has_own_folder else [one for one in names if one.partition(".")[0] != sample.stem]

    folder.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(folder) as draft:
        shutil.copytree(sample.parent, draft, ignore=left_out, copy_function=shutil.copyfile)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
