"""The process that fetches, converts and serves one embedded model, so that a crash in llama.cpp costs only a call.

It writes JSON lines (`progress`, then `ready` or `error`), and ends when its standard input closes.
"""

from __future__ import annotations

import json
import os
import secrets
import signal
import sys
import threading
from pathlib import Path

from stepwire.errors import Failure
from stepwire.services.models.background import Report
from stepwire.services.models.fetch import cached, check_repository, download, list_files
from stepwire.values import Json, digest

_DESCRIPTIONS = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "preprocessor_config.json",
)
_PREFERRED_BUILDS = ("q4_k_m", "q8_0")


def model_file(source: str, report: Report) -> Path:
    """`source` is an absolute path, or a repository with perhaps the name of a .gguf file in it."""
    path = Path(source)
    if not path.is_absolute():
        check_repository(source)
        folder = cached(source, lambda folder, scratch: _fetch(source, folder, scratch, report), report)
    elif path.is_file():
        return path
    elif any(path.glob("*.gguf")):
        folder = path
    else:
        from stepwire.services.models.convert import convert

        state = digest([[str(file), file.stat().st_mtime_ns] for file in sorted(path.iterdir())])[:12]
        folder = cached(f"{path.name}-{state}", lambda to, _: convert(path, to / "model.gguf", source, report), report)
    return folder / _best_build([file.name for file in folder.glob("*.gguf")])[0]


def _fetch(source: str, folder: Path, scratch: Path, report: Report) -> None:
    owner, name, *named = source.split("/", 2)
    repository = f"{owner}/{name}"
    files = named or list_files(repository)
    if builds := _best_build([file for file in files if file.endswith(".gguf")]):
        builds += sorted(file for file in files if "mmproj" in file and file.endswith(".gguf"))[:1]
        download(repository, builds, scratch, report)
        for file in builds:
            (scratch / file).rename(folder / Path(file).name)
        return
    from stepwire.services.models.convert import check_convertible, convert

    weights = [file for file in files if file.endswith(".safetensors") and "/" not in file]
    if not weights or not set(_DESCRIPTIONS[:2]) <= set(files):
        raise Failure("model", f"{repository} holds neither a .gguf file nor a checkpoint that Stepwire can convert.")
    download(repository, [file for file in _DESCRIPTIONS if file in files], scratch, report)
    check_convertible(scratch, repository)
    download(repository, weights, scratch, report)
    convert(scratch, folder / "model.gguf", repository, report)


def _best_build(files: list[str]) -> list[str]:
    """One build's files: a large model comes in parts, named `...-00001-of-00003.gguf`."""
    files = sorted(file for file in files if "mmproj" not in file)
    best = [file for build in _PREFERRED_BUILDS for file in files if build in file.lower()] or files
    return [file for file in files if file.partition("-000")[0] == best[0].partition("-000")[0]]


def _projector_of(model: Path) -> Path | None:
    """The file that lets it see. In a folder of several models, there is no telling whose it is."""
    files = sorted(model.parent.glob("*.gguf"))
    models = {file.name.partition("-000")[0] for file in files if "mmproj" not in file.name}
    return next((file for file in files if "mmproj" in file.name), None) if len(models) == 1 else None


def _serve(source: str, context_tokens: int, report: Report) -> tuple[object, Json]:
    # Threads that spin while they wait make it many times slower whenever another program wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import xllamacpp
    except ImportError as error:
        raise Failure(
            "model",
            f"The embedded model cannot run on this machine ({error}). "
            "Choose another model in the settings or with STEPWIRE_MODEL, such as one served by Ollama.",
        ) from None
    file, key = model_file(source, report), secrets.token_urlsafe(24)
    report("Loading the embedded model", 0, 0)
    options = xllamacpp.CommonParams()
    options.model.path = str(file)
    if projector := _projector_of(file):
        options.mmproj.path = str(projector)
    # The defaults would let any web page use the model.
    options.hostnames, options.port, options.api_keys = ["127.0.0.1"], 0, [key]
    options.ui, options.offline, options.endpoint_slots = False, True, False
    options.n_ctx, options.n_parallel, options.cache_ram_mib = context_tokens, 1, 256
    options.warmup, options.prefill_assistant, options.verbosity = False, False, 1
    try:
        server = xllamacpp.Server(options)
    except RuntimeError:
        raise Failure(
            "model",
            f"llama.cpp cannot load {file}. It may be damaged, not a GGUF model, or too large for this machine's "
            "memory. If Stepwire downloaded it, delete its folder to fetch it again.",
        ) from None
    return server, {"url": server.listening_address, "key": key, "sees": projector is not None}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # What Ctrl+C means is for the parent to decide.
    lifeline, channel = os.dup(0), os.fdopen(os.dup(1), "w", buffering=1)
    for standard in (0, 1):  # Libraries print, and on Windows a pending read of standard input can block an import.
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)

    def say(**message: Json) -> None:
        channel.write(json.dumps(message) + "\n")

    def leave_with_parent() -> None:
        os.read(lifeline, 1)
        os._exit(0)

    watcher = threading.Thread(target=leave_with_parent, daemon=True)
    watcher.start()
    try:
        _server, address = _serve(sys.argv[1], int(sys.argv[2]), lambda *progress: say(progress=progress))
    except Failure as failure:
        say(error=failure.message)
    except Exception as error:
        say(error=f"Cannot prepare {sys.argv[1]}: {type(error).__name__}: {error}")
    else:
        say(ready=address)
        watcher.join()


if __name__ == "__main__":
    main()
