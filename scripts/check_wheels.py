#!/usr/bin/env python3
"""Checks that each system in docs/install.md has a wheel of every pinned package, and lists what it goes without.

Nothing is installed: uv resolves the dependencies as if on that system. Run it after pinning again.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
OPTIONAL = ("onnxruntime", "xllamacpp")

# Name: uv's platform, the oldest macOS, and the Pythons.
SYSTEMS = {
    "Linux, x86-64": ("x86_64-manylinux_2_34", "", PYTHONS),
    "Linux, Arm": ("aarch64-manylinux_2_39", "", PYTHONS),
    "Windows, x86-64": ("x86_64-pc-windows-msvc", "", PYTHONS),
    "macOS 14, Apple silicon": ("aarch64-apple-darwin", "14.0", PYTHONS),
    "macOS 13, Apple silicon": ("aarch64-apple-darwin", "13.0", ("3.11", "3.12", "3.13", "3.15")),
    "macOS 13, Intel": ("x86_64-apple-darwin", "13.0", PYTHONS),
}


def resolve(system, python):
    platform, macos, _ = SYSTEMS[system]
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "pyproject.toml", "-c", "constraints.txt"]
    command += ["--extra=serve", "--extra=otel", "--extra=temporal", "--only-binary=:all:", "--no-annotate"]
    command += [f"--python-platform={platform}", f"--python-version={python}"]
    environment = os.environ | ({"MACOSX_DEPLOYMENT_TARGET": macos} if macos else {})
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)


def main():
    targets = [(system, python) for system, (*_, pythons) in SYSTEMS.items() for python in pythons]
    failed = False
    with ThreadPoolExecutor(4) as pool:
        for (system, python), done in zip(targets, pool.map(lambda target: resolve(*target), targets), strict=True):
            lacking = [name for name in OPTIONAL if f"\n{name}==" not in done.stdout]
            outcome = f"without {' and '.join(lacking)}" if lacking else "whole"
            print(f"{system}, Python {python}: {done.stderr if done.returncode else outcome}", flush=True)
            failed = failed or bool(done.returncode)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
