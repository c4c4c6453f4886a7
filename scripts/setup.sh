#!/bin/sh
# Builds the virtual environment $1 with the tested versions. PYTHON names the interpreter to use.
set -eu
venv=$1

supported() { "$1" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' 2>/dev/null; }

find_python() {
    for candidate in python3.11 python3 python "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.11*/bin/python \
        "$(uv python find 3.11 2>/dev/null || true)"; do
        if supported "$candidate"; then
            echo "$candidate"
            return
        fi
    done
}

if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    python=${PYTHON:-$(find_python)}
    if ! supported "$python"; then
        cat >&2 <<MESSAGE
error: ${PYTHON:+$PYTHON is not usable. }This needs Python 3.11, the newest for which PyPI has a working DGL.
Get it with one of these, then run make again (add PYTHON=/path/to/python3.11 if it is not found):
    uv python install 3.11
    pyenv install 3.11
    conda create -n py311 python=3.11 && conda activate py311
MESSAGE
        exit 1
    fi
    "$python" -m venv "$venv"
fi

# A DGL 2 that the user installed first is a CUDA build, which the pins would replace.
pins="--constraint constraints.txt"
if "$venv/bin/python" -m pip show dgl 2>/dev/null | grep -q '^Version: 2'; then
    pins=""
fi
echo "Installing into $venv; this takes a few minutes." >&2
# shellcheck disable=SC2086
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check $pins --editable '.[dev]'
