#!/bin/sh
# Installs each released format's commit, from this repo's history, in an environment of its own under $TOOLS.
set -eu
for commit in 6d848e4; do
    env="$TOOLS/release-$commit"
    [ -e "$env/.ready" ] && continue
    rm -rf "$env"
    uv venv -q -p "$PYTHON" "$env"
    mkdir "$env/source"
    git archive --output "$env/source.tar" "$commit"
    tar -xf "$env/source.tar" -C "$env/source"
    uv pip install -q --compile-bytecode -p "$env" "$env/source[age]"
    touch "$env/.ready"
done
