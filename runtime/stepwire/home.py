"""Stepwire's folders. `STEPWIRE_HOME` replaces those for settings and data, but not the model cache."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from stepwire.errors import StorageError


def data_folder() -> Path:
    """Runs, memory and the answer cache."""
    return _settled(os.environ.get("STEPWIRE_HOME") or platformdirs.user_data_dir("stepwire", appauthor=False))


def config_folder() -> Path:
    return _settled(os.environ.get("STEPWIRE_HOME") or platformdirs.user_config_dir("stepwire", appauthor=False))


@cache
def _settled(folder: str) -> Path:
    """It stays where it was first found, though a tool changes the current folder."""
    return Path(folder).absolute()


def model_cache() -> Path:
    return platformdirs.user_cache_path("stepwire", appauthor=False) / "models"


def shipped(name: str) -> Path:
    """`assets`, `sample_graphs` or `constraints.txt`: inside the package when installed, else in the checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent.parent / name


def private_file(path: Path) -> Path:
    """Make sure that the file exists; a new file and its folder can be read by this user alone."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a file drops this process's POSIX locks on it, so an existing database is not opened here.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise StorageError(f"Cannot create {path}: {error.strerror}. Set STEPWIRE_HOME to a writable folder.") from None
    return path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a file's content whole or not at all, keeping its permissions and any link to it."""
    if path.exists() and not path.is_file():  # A device or a pipe, such as /dev/null, must stay one.
        path.write_bytes(data)
        return
    target = path.resolve()
    mode = 0o600 if private else target.stat().st_mode if target.exists() else None
    with draft_of(target) as draft:
        draft.touch(0o666 if mode is None else 0o600)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(target)


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A free path at which to make a file or a folder, before moving it into place. What is left there is removed.

    `tempfile` would make the folder around it private, and on Windows a file takes those permissions with it.
    """
    folder = target.parent / f".{target.name[:40]}.{os.urandom(6).hex()}"
    folder.mkdir()
    try:
        yield folder / target.name
    finally:
        shutil.rmtree(folder, ignore_errors=True)
