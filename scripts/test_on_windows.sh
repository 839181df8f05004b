#!/usr/bin/env bash
# Runs tests on Windows' Python under Wine, against the wheel. The arguments go to pytest: by default, the runtime's tests.
# Needs micromamba, a .venv from `scripts/start.py test`, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -euo pipefail
cd "$(dirname "$0")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/stepwire
work=$cache/wine
export WINEPREFIX=$work/prefix WINEDEBUG=-all
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" # NumPy needs Microsoft's C library, which comes with Python.
export WINEPATH='C:\python;C:\python\Scripts;C:\python\Library\bin'
python_folder=$WINEPREFIX/drive_c/python

# Windows' Python takes a pipe for its standard streams, but not a Unix terminal or file.
windows_python() {
    : | wine "$python_folder/python.exe" "$@" 2>&1 | cat
}

# Stands in for a library of Windows that Wine 8 lacks. Each line of the input is NAME=OTHER_LIBRARY.NAME.
forwarding_library() {
    { echo EXPORTS && cat; } >"$work/$1.def"
    x86_64-w64-mingw32-ld -shared -e 0 -o "$WINEPREFIX/drive_c/windows/system32/$1.dll" "$work/$1.def"
}

if [ ! -e "$python_folder/python.exe" ]; then
    mkdir -p "$work"
    wineboot --init
    wine winecfg -v win10
    micromamba create -q -y -p "$python_folder" -c conda-forge --platform win-64 python=3.11 icu
    echo ProcessPrng=advapi32.SystemFunction036 | forwarding_library bcryptprimitives # For wheels written in Rust.
    icu=$(basename "$python_folder"/Library/bin/icuuc[0-9]*.dll .dll) # For Qt. Its names end in its version.
    x86_64-w64-mingw32-objdump -p "$python_folder/Library/bin/$icu.dll" |
        sed -nE "s/.*\] ((ucnv|UCNV)_\w+)(_[0-9]+)$/\1=$icu.\1\3/p" | forwarding_library icuuc
    windows_python -m ensurepip
    mkdir -p "$cache/models" "${windows_cache:=$WINEPREFIX/drive_c/users/$(id -un)/AppData/Local/stepwire/Cache}"
    ln -s "$cache/models" "$windows_cache/models"
fi

.venv/bin/uv pip compile -q pyproject.toml --extra dev -c constraints.txt --python-platform windows --python-version 3.11 \
    --no-header --no-annotate >"$work/wanted.txt"
if ! cmp -s "$work/wanted.txt" "$work/installed.txt"; then
    .venv/bin/python -m pip download -qq --no-deps --only-binary :all: --platform win_amd64 --python-version 3.11 \
        -d "$work/wheels" -r "$work/wanted.txt"
    windows_python -m pip install -q --no-deps --no-index --no-compile -f "Z:$work/wheels" -r "Z:$work/wanted.txt"
    cp "$work/wanted.txt" "$work/installed.txt"
fi

.venv/bin/uv build -q --wheel --clear -o "$work/stepwire"
windows_python -m pip install -q --no-deps --no-index --force-reinstall -f "Z:$work/stepwire" stepwire

# Wine 8 takes minutes to load the multilingual model, makes no links, and keeps no time at which a file was made.
beyond_wine="multilingual or language or in_a_script or keeps_the_id or twins_that_move or a_link_leads"
[ $# -gt 0 ] || set -- tests --ignore tests/studio --ignore tests/journeys -k "not ($beyond_wine)"
# On Windows a test that times out ends its process. With -n, the others still run.
windows_python -m pytest -p no:cacheprovider -n 1 --max-worker-restart 100 "$@"
