#!/bin/sh
# Installs the real Hindsight server with its bundled PostgreSQL, and a small embedding model, under $TOOLS.
set -eu
version=1.2.0
env="$TOOLS/hindsight-$version"
[ -e "$env/.ready" ] && exit
rm -rf "$env"
uv venv -q -p "$PYTHON" "$env"
uv pip install -q -p "$env" "hindsight-api-slim[local-onnx,embedded-db]==$version"
"$env/bin/hf" download Xenova/all-MiniLM-L6-v2 onnx/model.onnx config.json tokenizer.json tokenizer_config.json \
    --local-dir "$env/model" >/dev/null
touch "$env/.ready"
