"""The files of a graph's tests, in a folder beside them. A plain replay needs none; real calls do."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from stepwire.files import Holder
from stepwire.files.handle import File
from stepwire.headless.testing.case import Case
from stepwire.home import writing
from stepwire.values.files import FileValue, files_in, plain_name

FOLDER = "test_files"


def save_files(case: Case, test: Path, run: Holder) -> None:
    """Tests that have the same file share it."""
    for file, path in _places(case, test):
        if run.has(file) and not path.exists():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            File(file).save(path)


def load_files(case: Case, test: Path, run: Holder) -> None:
    """The run gets the bytes that lie beside the test, and none that the test merely names."""
    for path in {path for _, path in _places(case, test) if path.is_file()}:
        run.keep(path)


def _places(case: Case, test: Path) -> Iterator[tuple[FileValue, Path]]:
    for file in files_in(case.model_dump()):
        yield file, test.parent / FOLDER / file["sha256"][:12] / plain_name(file["name"])
