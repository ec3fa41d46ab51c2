#!/bin/sh
# Installs the newest Python that we claim, from conda-forge, under $TOOLS. Without micromamba it does nothing.
set -eu
command -v micromamba >/dev/null || exit 0
env="$TOOLS/python-3.14"
[ -e "$env/.ready" ] && exit
rm -rf "$env"
micromamba create -q -y -p "$env" -c conda-forge python=3.14 python-gil
touch "$env/.ready"
