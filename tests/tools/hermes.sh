#!/bin/sh
# Installs real Hermes from PyPI, each release in an environment of its own under $TOOLS.
set -eu
for version in 0.19.0 0.13.0; do
    env="$TOOLS/hermes-$version"
    [ -e "$env/.ready" ] && continue
    rm -rf "$env"
    uv venv -q -p "$PYTHON" "$env"
    uv pip install -q --compile-bytecode -p "$env" "hermes-agent==$version" aiohttp numpy
    touch "$env/.ready"
done
