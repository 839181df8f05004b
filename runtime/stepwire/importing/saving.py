"""Writes an imported graph and its files under names that are free, all or none."""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from stepwire.home import write_atomically, writing

_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
"""No file may be called so on Windows."""


def files_folder(stem: str) -> str:
    """Where a graph's tools and documents go, beside it."""
    return f"{stem}_files"


def free_stem(source: Path, folder: Path) -> str:
    """A name for the graph, after the file that it comes from, which nothing in the folder has."""
    wanted = "_".join(re.findall(r"\w+", source.stem))[:50] or "flow"
    with writing(folder):
        taken = {entry.name.casefold() for entry in folder.iterdir()} if folder.exists() else set()
    stems = (f"{wanted}_{number}" if number > 1 else wanted for number in count(2 if _DEVICE.fullmatch(wanted) else 1))
    return next(stem for stem in stems if taken.isdisjoint((f"{stem}.json".casefold(), files_folder(stem).casefold())))


def save(graph: Path, text: str, files: Mapping[str, str], folders: Collection[str]) -> None:
    """The paths of `files` and `folders` are relative to the graph, and within its `files_folder`."""
    with writing(graph), ExitStack() as undo:
        graph.parent.mkdir(parents=True, exist_ok=True)
        if files or folders:
            (own := graph.with_name(files_folder(graph.stem))).mkdir()
            undo.callback(shutil.rmtree, own, ignore_errors=True)
        for name in folders:
            (graph.parent / name).mkdir(parents=True)
        for name, content in files.items():
            (graph.parent / name).write_bytes(content.encode())
        graph.touch(exist_ok=False)  # Another import may have taken the name meanwhile.
        undo.callback(graph.unlink)
        write_atomically(graph, text.encode())
        undo.pop_all()
