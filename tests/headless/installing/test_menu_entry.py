import configparser
import plistlib
import subprocess
import sys

import pytest
from PIL import Image

from stepwire.headless.installing import menu_entry

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="The entry starts a shell script.")


@pytest.fixture
def entry(tmp_path, monkeypatch):
    def add(name, python):
        monkeypatch.setattr(menu_entry, "entry_path", lambda: tmp_path / "menu" / name)
        return menu_entry.add_entry(python)

    return add


@on_unix
def test_a_desktop_file_quotes_the_program_and_has_an_icon(entry, tmp_path):
    (fields := configparser.RawConfigParser()).read(
        path := entry("stepwire.desktop", tmp_path / "my $5 100%" / "python")
    )
    assert fields["Desktop Entry"]["Exec"] == rf'"{tmp_path}/my \\$5 100%%/python" -P -m stepwire_studio %f'
    assert Image.open(fields["Desktop Entry"]["Icon"]).format == "PNG"
    menu_entry.remove_entry()
    assert not path.exists()


@on_unix
def test_a_bundle_starts_the_studio(entry, tmp_path):
    (python := tmp_path / "it's python").write_text('#!/bin/sh\necho "$@"\n')
    python.chmod(0o755)
    contents = entry("Stepwire.app", python) / "Contents"
    facts = plistlib.loads((contents / "Info.plist").read_bytes())
    assert subprocess.check_output([contents / "MacOS" / facts["CFBundleExecutable"]]) == b"-P -m stepwire_studio\n"
    assert Image.open(contents / "Resources" / facts["CFBundleIconFile"]).format == "ICNS"
    menu_entry.remove_entry()
    assert not contents.parent.exists()


@pytest.mark.skipif(sys.platform != "win32", reason="Only Windows makes shortcuts.")
def test_a_shortcut_starts_the_studio_with_no_console(entry, tmp_path):
    written = entry("Stepwire.lnk", tmp_path / "python.exe").read_bytes()
    assert b"pythonw.exe" in written and "-m stepwire_studio".encode("utf-16-le") in written


def test_the_studio_can_be_started_as_the_entries_do():
    assert b"stepwire-studio" in subprocess.check_output([sys.executable, "-P", "-m", "stepwire_studio", "--help"])
