import os

import pytest

from stepwire.headless.cli.parser import COMMANDS, command_parser

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


def test_every_command_has_its_code_and_its_help():
    from pkgutil import resolve_name

    for name in COMMANDS:
        assert name in command_parser(name).format_help()
        assert callable(resolve_name(f"stepwire.headless.{COMMANDS[name][0]}"))


@posix_only
def test_the_shell_completes_options(project, monkeypatch):
    for name, setting in {"_ARGCOMPLETE": "1", "COMP_LINE": "stepwire rerun --all", "COMP_POINT": "20"}.items():
        monkeypatch.setenv(name, setting)
    monkeypatch.setenv("_ARGCOMPLETE_STDOUT_FILENAME", str(project.folder / "words"))
    project.command()
    assert (project.folder / "words").read_text().strip() == "--allow-effects"
