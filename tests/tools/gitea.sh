#!/bin/sh
# Installs Gitea from conda-forge under $TOOLS. Without micromamba it does nothing.
set -eu
command -v micromamba >/dev/null || exit 0
[ -e "$TOOLS/gitea/.ready" ] && exit 0
rm -rf "$TOOLS/gitea"
micromamba create -q -y -p "$TOOLS/gitea" -c conda-forge gitea
touch "$TOOLS/gitea/.ready"
