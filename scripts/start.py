#!/usr/bin/env python3
"""Sets Stepwire up in .venv and starts it.

python3 scripts/start.py [GRAPH]        open the studio
python3 scripts/start.py test [ARGS]    run the tests; ARGS go to pytest
python3 scripts/start.py run GRAPH ...  or any other command of `stepwire`
"""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# Qt's wheels leave these to the system, and blame xcb-cursor whichever is missing.
QT_LIBRARIES = {
    "libglib-2.0.so.0": "libglib2.0-0",
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}

NOT_INSTALLED = f"""The packages could not be installed, and pip gives the reason above.
- If it could not connect, run this again once it can.
- If it found no distribution, a package has no build for Python {platform.python_version()} on {platform.platform()}.
  docs/install.md lists the systems that have them all."""


def must(command, failure):
    """Set-up talks on standard error, so that a command's own output can be piped."""
    if subprocess.call([str(part) for part in command], stdin=subprocess.DEVNULL, stdout=sys.stderr):
        sys.exit(failure)


def is_loadable(library):
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def install_qt_libraries():
    missing = [library for library in QT_LIBRARIES if sys.platform == "linux" and not is_loadable(library)]
    if not missing:
        return
    install = ["apt-get", "install", "-y", "--no-install-recommends", *(QT_LIBRARIES[library] for library in missing)]
    needs = f"The studio needs these system libraries: {', '.join(missing)}."
    if shutil.which("dnf"):
        sys.exit(f"{needs} Run:\n  sudo dnf install " + shlex.join(f"{library}()(64bit)" for library in missing))
    advice = f"{needs} On Debian or Ubuntu, run:\n  sudo apt-get update && sudo {shlex.join(install)}"
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        sys.exit(advice)
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    must(["apt-get", "update", "-qq"], advice)
    must(install, advice)


def install_packages(for_tests):
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    wanted.update(os.fsencode(ROOT))
    stamps = [ENVIRONMENT / f"installed-{kind}-{wanted.hexdigest()[:16]}" for kind in ("tests", "use")]
    if stamps[0].exists() or (not for_tests and stamps[1].exists()):
        return
    print("Installing Stepwire's packages into .venv. This takes a few minutes, once.", file=sys.stderr)
    if not shutil.which("pip", path=str(PROGRAMS)):
        advice = "Cannot make an environment. On Debian or Ubuntu, run:\n  sudo apt-get install python3-venv"
        must([sys.executable, "-m", "venv", ENVIRONMENT], advice)
    for stamp in ENVIRONMENT.glob("installed-*"):
        stamp.unlink()
    project = f"{ROOT}[{'dev' if for_tests else 'serve,otel,temporal'}]"
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    must([*pip, "--only-binary", ":all:", "--editable", project], NOT_INSTALLED)
    # Where Python is told to write no bytecode, every start would compile the source again.
    subprocess.call([PROGRAMS / "python", "-m", "compileall", "-qq", ROOT / "runtime", ROOT / "studio"])
    stamps[0 if for_tests else 1].touch()


def hand_over(program, arguments):
    command = [str(PROGRAMS / program), *arguments]
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    if os.name != "nt":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Windows has no exec; Ctrl-C reaches the child by itself.
    sys.exit(subprocess.call(command))


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Stepwire needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"] and not (arguments[1:] and is_graph_test(arguments[1]))
    studio = not arguments or arguments[0].lower().endswith(".json")
    if studio or testing:
        install_qt_libraries()
    install_packages(testing)
    if testing:
        os.chdir(ROOT)
        hand_over("pytest", arguments[1:])
    hand_over("stepwire-studio" if studio else "stepwire", arguments)


def is_graph_test(argument):
    """`test` with a path outside tests/ means `stepwire test`."""
    path = Path(argument).resolve()
    return path.exists() and ROOT / "tests" not in (path, *path.parents)


if __name__ == "__main__":
    main(sys.argv[1:])
