"""Getting a model from Hugging Face into Stepwire's cache, where it is either whole or absent."""

from __future__ import annotations

import io
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stepwire.errors import Failure
from stepwire.home import model_cache
from stepwire.services.models.background import Report

_CACHE_FORMAT = "1"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(/\w[\w./-]*\.gguf)?", re.ASCII)


def check_repository(source: str) -> None:
    if not _REPOSITORY.fullmatch(source) or ".." in source:
        raise Failure("model", f"There is no file or folder '{source}', and it is not a Hugging Face owner/name.")


def cache_folder(name: str) -> Path:
    return model_cache() / _CACHE_FORMAT / name.replace("/", "--")


def cached(name: str, make: Callable[[Path, Path], None], report: Report) -> Path:
    """The cache's folder of that name. If it is missing, `make(folder, scratch)` fills it, in one process only."""
    folder = cache_folder(name)
    if folder.is_dir():
        return folder
    from filelock import FileLock

    staging = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        report(f"Preparing {Path(name).name}", 0, 0)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not folder.is_dir():
                shutil.rmtree(staging, ignore_errors=True)  # Left by a process that was killed.
                try:
                    (staging / "model").mkdir(parents=True)
                    make(staging / "model", staging / "scratch")
                    (staging / "model").rename(folder)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise Failure("model", f"Cannot store {name} in {model_cache()}: {error.strerror or error}.") from None
    return folder


def list_files(repository: str) -> list[str]:
    from huggingface_hub import model_info

    with _explained(repository):
        return [file.rfilename for file in model_info(repository, timeout=20).siblings or ()]


def download(repository: str, files: Sequence[str], folder: Path, report: Report) -> None:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            report(f"Downloading {Path(repository).name}, once", int(self.n), int(self.total or 0))

    with _explained(repository):
        for file in files:
            hf_hub_download(repository, file, local_dir=folder, tqdm_class=Bar)


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    from huggingface_hub.errors import HfHubHTTPError

    try:
        yield
    except Exception as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise Failure(
                "model",
                f"Hugging Face has no '{repository}' with the files needed, or does not let you read it. "
                "Check the name; for a private or gated model, set HF_TOKEN.",
            ) from None
        if type(error) is OSError and error.errno:
            raise
        raise Failure(
            "model",
            f"Cannot download {repository} from Hugging Face ({type(error).__name__}). It is needed once only: "
            "connect to the internet and run again. To stay offline, copy the model's folder or a .gguf file to this "
            "machine and choose local/<path> as the model, or choose a model on a server that you can reach.",
        ) from None
