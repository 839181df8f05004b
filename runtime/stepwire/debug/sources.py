"""The files that a run's citations may open: those in its graphs' folders, and its own.

A model may have written a citation, so nothing else on the machine can be reached through one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stepwire.engine.spec import RunSpec
from stepwire.errors import Failure
from stepwire.graph.file import source_path
from stepwire.graph.program import Program
from stepwire.services.search.citations import Citation, cited
from stepwire.values import Json
from stepwire.values.files import FileValue, files_in, media_type_of, plain_name


class Source(NamedTuple):
    """A file to look at, and the place in it."""

    file: FileValue | Path
    page: int | None = None
    line: int | None = None

    @property
    def name(self) -> str:
        return plain_name(self.file.name if isinstance(self.file, Path) else self.file["name"])

    @property
    def has_pictures(self) -> bool:
        """Whether it is a picture, or has pages that can be drawn."""
        kind = media_type_of(self.name) if isinstance(self.file, Path) else self.file["media_type"]
        return kind == "application/pdf" or (kind.startswith("image/") and kind != "image/svg+xml")

    def path(self) -> Path:
        """Where its bytes are. Raises Failure if they are no longer kept."""
        from stepwire.files import local_path

        return self.file if isinstance(self.file, Path) else local_path(self.file)


class Sources:
    def __init__(self, program: Program, spec: RunSpec, values: Json, *, ran_here: bool = True) -> None:
        """`values` hold the run's own files, at any depth. They are searched only when a citation needs it."""
        # The folder of a run from elsewhere is not the one of that name on this machine.
        self._program = program if ran_here and "imported" not in spec.labels else None
        self._values = [spec.inputs, values]

    def find_linked(self, address: str) -> Source | None:
        return self.find(citation) if (citation := cited(address)) else None

    def find(self, citation: Citation) -> Source | None:
        """None unless the file is there and may be opened."""
        file = self._in_a_folder(citation.path) or self._own.get(citation.path)
        return Source(file, citation.page, citation.line) if file else None

    def _in_a_folder(self, path: str) -> Path | None:
        from stepwire.services.tools.builtin.folder import inside

        for folder in self._folders:
            with suppress(Failure, OSError, ValueError):
                if (file := inside(folder, path)).is_file():
                    return file
        return None

    @cached_property
    def _folders(self) -> list[Path]:
        return list(dict.fromkeys(_folders_of(self._program))) if self._program else []

    @cached_property
    def _own(self) -> dict[str, FileValue]:
        return {file["name"]: file for file in files_in(self._values)}


def _folders_of(program: Program) -> Iterator[Path]:
    if program.access.folder:
        yield source_path(program.folder, program.access.folder).resolve()
    for inner in program.included.values():
        yield from _folders_of(inner)
