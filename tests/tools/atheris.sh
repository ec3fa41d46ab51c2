#!/bin/sh
# Installs the fuzzer, with the libraries that our parsers use, in an environment of its own under $TOOLS.
set -eu
env="$TOOLS/atheris"
[ -e "$env/.ready" ] && exit
rm -rf "$env"
uv venv -q -p "$PYTHON" "$env"
uv pip install -q -p "$env" atheris dulwich PyYAML
touch "$env/.ready"
