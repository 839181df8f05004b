"""The studio's entry in the menu of Linux desktops, in macOS's Applications and in Windows' Start menu."""

from __future__ import annotations

import os
import plistlib
import re
import shlex
import shutil
import sys
from pathlib import Path

import platformdirs
from PIL import Image

from stepwire.home import data_folder, shipped, writing

_ARGUMENTS = ("-P", "-m", "stepwire_studio")
_SUMMARY = "Draw, run and debug LLM agents"


def entry_path() -> Path:
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs", "Stepwire.lnk")
    if sys.platform == "darwin":
        return Path.home() / "Applications" / "Stepwire.app"
    return platformdirs.user_data_path() / "applications" / "stepwire.desktop"


def add_entry(python: Path) -> Path:
    """`python` has the studio installed. An earlier entry is replaced."""
    path = entry_path()
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        {".lnk": _write_shortcut, ".app": _write_bundle, ".desktop": _write_desktop_file}[path.suffix](path, python)
    return path


def remove_entry() -> Path:
    path = entry_path()
    with writing(path):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    return path


def _write_desktop_file(path: Path, python: Path) -> None:
    # The specification escapes twice: inside the quoted argument, and then in the file's text.
    program = re.sub(r'["`$\\]', r"\\\g<0>", str(python)).replace("\\", "\\\\").replace("%", "%%")
    fields = {
        "Type": "Application",
        "Name": "Stepwire",
        "Comment": _SUMMARY,
        "Exec": f'"{program}" {" ".join(_ARGUMENTS)} %f',
        "Icon": _icon(data_folder() / "stepwire.png"),
        "Categories": "Development;",
        "StartupWMClass": "Stepwire",
    }
    path.write_text("[Desktop Entry]\n" + "".join(f"{name}={value}\n" for name, value in fields.items()), "utf-8")


def _write_bundle(path: Path, python: Path) -> None:
    contents = path / "Contents"
    program = contents / "MacOS" / "Stepwire"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\nexec {shlex.join([str(python), *_ARGUMENTS])}\n", "utf-8")
    program.chmod(0o755)
    facts = {
        "CFBundleName": "Stepwire",
        "CFBundleIdentifier": "stepwire.studio",
        "CFBundlePackageType": "APPL",
        "CFBundleExecutable": program.name,
        "CFBundleIconFile": _icon(contents / "Resources" / "stepwire.icns").name,
    }
    (contents / "Info.plist").write_bytes(plistlib.dumps(facts))


def _write_shortcut(path: Path, python: Path) -> None:
    from win32com.client import Dispatch

    shortcut = Dispatch("WScript.Shell").CreateShortcut(str(path))
    shortcut.TargetPath = str(python.with_name("pythonw.exe"))  # It opens no console window.
    shortcut.Arguments, shortcut.Description = " ".join(_ARGUMENTS), _SUMMARY
    shortcut.WorkingDirectory = str(Path.home())
    shortcut.IconLocation = f"{_icon(data_folder() / 'stepwire.ico')},0"
    shortcut.Save()


def _icon(path: Path) -> Path:
    """Written in the format that the path's suffix names."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Image.open(shipped("assets") / "stepwire.png") as picture:
        picture.save(path)
    return path
