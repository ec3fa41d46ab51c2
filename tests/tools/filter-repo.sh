#!/bin/sh
# Installs git filter-repo under $TOOLS, to run the purge command that we print.
set -eu
env="$TOOLS/filter-repo"
[ -e "$env/.ready" ] && exit
rm -rf "$env"
uv venv -q -p "$PYTHON" "$env"
uv pip install -q -p "$env" git-filter-repo==2.47.0
touch "$env/.ready"
