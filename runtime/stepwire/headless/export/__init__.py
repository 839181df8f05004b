"""Writes a folder that runs one graph on a machine with neither Qt nor Stepwire. None of the graph's code is run.

contents      the graph's own files, and where each goes
data_files    which files around the graph it needs
leaks         that none of them gives a key away
models        what its models' names mean without the user's settings
requirements  the packages that it needs
"""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

import stepwire
from stepwire import exported_models
from stepwire.errors import Failure, StorageError, UsageError
from stepwire.graph.file import read_json
from stepwire.graph.program import Program, load_program
from stepwire.headless.export.contents import Contents, is_inside
from stepwire.headless.export.data_files import MANIFEST
from stepwire.headless.export.models import ModelUse, model_use
from stepwire.headless.export.requirements import pinned_requirements, serving_requirements
from stepwire.home import draft_of
from stepwire.values import as_text

__all__ = ["Exported", "export_graph"]

_FORMAT = 1
_NOT_FOR_RUNNING = (
    *("__pycache__", "assets", "sample_graphs"),
    *("authoring", "export", "importing", "installing", "statistics", "testing"),
)
"""Folders of the runtime. `evaluation` goes along, as a tool file may import any name of the Python interface."""
_WRITTEN = ("run.py", "README.md", "Dockerfile", ".dockerignore")


class Exported(NamedTuple):
    folder: Path
    files: list[str]
    """The graph's own files that were taken along, relative to the folder."""
    requirements: list[str]
    notes: list[str]
    """What the user should know or do."""
    command: str
    """What follows `run.py` to set it to work: a graph with triggers is meant to be served."""


def export_graph(path: Path, folder: Path) -> Exported:
    """The folder is new, empty or an earlier export. There, files that the export did not write are kept."""
    program, target = load_program(path), folder.resolve()
    try:
        earlier = _earlier_export(target)
        if target in path.resolve().parents:
            raise UsageError(f"{path} is inside {folder}. Export it to another folder.")
        contents, models = Contents(program, target), model_use(program)
        requirements, notes = pinned_requirements(program, contents.needs, models)
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(target) as draft:
            files = contents.write(draft)
            notes += _make_watched_folders(contents, draft)
            ignored = shutil.ignore_patterns(*_NOT_FOR_RUNNING)
            shutil.copytree(Path(stepwire.__file__).parent, draft / "stepwire", ignore=ignored)
            meanings = {name: model._asdict() for name, model in models.meanings.items()}
            _write_lines(draft / "stepwire" / exported_models.FILE_NAME, [json.dumps(meanings, indent=1)])
            _write_lines(draft / "requirements.txt", requirements)
            _write_lines(draft / "requirements-serve.txt", serving_requirements(requirements))
            about = ["Metadata-Version: 2.1", "Name: stepwire", f"Version: {version('stepwire')}"]
            _write_lines(draft / "stepwire.dist-info" / "METADATA", about)
            _write_texts(draft, program, contents, models)
            notes += _move(draft, target, earlier)
    except Failure as failure:
        raise UsageError(failure.message) from None
    except OSError as error:
        raise StorageError(f"Cannot export to {folder}: {error}.") from None
    command = "serve" if program.graph.triggers else ""
    return Exported(folder, files, requirements, [*contents.notes, *models.notes, *notes], command)


def _earlier_export(folder: Path) -> dict[str, str]:
    """The digest of each file that it wrote."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return {}
    if not (folder / MANIFEST).is_file():
        raise UsageError(f"{folder} exists and is not an earlier export. Choose a new or empty folder.")
    manifest = read_json(folder / MANIFEST)
    if (
        not isinstance(manifest, dict)
        or manifest.get("format") != _FORMAT
        or not isinstance(manifest.get("files"), dict)
    ):
        raise UsageError(f"{folder} was exported by another version of Stepwire. Choose a new or empty folder.")
    return dict(manifest["files"])


def _make_watched_folders(contents: Contents, draft: Path) -> list[str]:
    """Gives a note for each, since the copy may not watch the folder that the original does."""
    notes = []
    for name, folder in contents.watched_folders.items():
        if is_inside(folder):
            (draft / folder).mkdir(parents=True, exist_ok=True)
            notes.append(f"The trigger '{name}' watches {folder} in the export.")
        else:
            notes.append(f"The trigger '{name}' watches {folder}, which lies outside the export.")
    return notes


def _write_lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write_texts(draft: Path, program: Program, contents: Contents, models: ModelUse) -> None:
    texts = Environment(
        loader=PackageLoader(__name__), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    texts.filters |= {"repr": repr, "text": as_text}
    texts.tests["inside"] = is_inside
    facts = {
        "program": program,
        "graph": contents.graph,
        "models": models,
        "watched": contents.watched_folders,
        "tools_folder": contents.tools_folder,
        "commands": sorted(contents.commands),
        "secrets": program.family_secrets,
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }
    for name in _WRITTEN:
        text = texts.get_template(f"{name.lstrip('.')}.jinja").render(facts)
        (draft / name).write_text(text, encoding="utf-8", newline="\n")


def _move(draft: Path, target: Path, earlier: dict[str, str]) -> list[str]:
    """Put the draft in the target's place. A file that the user changed there, such as a database, is never lost."""
    made = {path.relative_to(draft).as_posix(): _digest(path) for path in draft.rglob("*") if path.is_file()}
    present = {path.relative_to(target).as_posix() for path in target.rglob("*") if path.is_file()}
    changed = {
        name
        for name in present & {*earlier, *made}
        if _digest(target / name) not in (earlier.get(name), made.get(name))
    }
    if clashes := sorted(name for name in changed if name in made and made[name] != earlier.get(name)):
        raise UsageError(
            f"The export would overwrite changes made in {target}: {', '.join(clashes[:10])}. "
            "Delete these files there, or choose a new folder."
        )
    for name in (present & earlier.keys()) - made.keys() - changed:
        (target / name).unlink()
    for name in made.keys() - changed:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target / name)
    for folder in (path for path in draft.rglob("*") if path.is_dir()):
        (target / folder.relative_to(draft)).mkdir(parents=True, exist_ok=True)
    (target / MANIFEST).write_text(json.dumps({"format": _FORMAT, "files": made}, indent=1, sort_keys=True))
    return [f"{name} was changed in the export, and is kept as it is." for name in sorted(changed)]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
