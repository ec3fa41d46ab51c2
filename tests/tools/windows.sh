#!/bin/sh
# Installs Windows' own Python from conda-forge under $TOOLS, with real Hermes and the Windows wheels of what we depend
# on, and a Wine prefix for the tests to copy. Our own code is not installed. Without Wine or micromamba it does nothing.
set -eu
command -v wine >/dev/null && command -v micromamba >/dev/null || exit 0
top="$TOOLS/windows"
if [ ! -e "$top/.ready" ]; then
    rm -rf "$top"
    micromamba create -q -y --platform win-64 -p "$top/python" -c conda-forge python=3.11 >/dev/null
    (
        # Wine links a new prefix to the user's own folders, so it is given a user who has none.
        export HOME="$top" WINEPREFIX="$top/prefix" WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe="
        unset DISPLAY WAYLAND_DISPLAY XDG_CONFIG_HOME
        trap 'wineserver -k 2>/dev/null || true' EXIT
        wine winecfg -v win10 </dev/null >/dev/null 2>&1
        wineserver -w
    )
    touch "$top/.ready"
fi
if [ ! -e "$top/python/bcryptprimitives.dll" ]; then
    # Wheels built with Rust take their random bytes from this library, which Wine 8 lacks. Ours only passes the call on.
    printf '%s\n' 'LIBRARY bcryptprimitives' 'EXPORTS' 'ProcessPrng = advapi32.SystemFunction036' >"$top/random.def"
    ld -m i386pep --shared --entry 0 -o "$top/python/bcryptprimitives.dll" "$top/random.def"
fi
wanted=$("$PYTHON" -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["age"], "hermes-agent==0.19.0", sep="\n")')
[ "$wanted" = "$(cat "$top/installed.txt" 2>/dev/null)" ] && exit
echo "$wanted" | uv pip install -q -p "$PYTHON" --python-platform windows --python-version 3.11 \
    --target "$top/python/Lib/site-packages" -r -
echo "$wanted" >"$top/installed.txt"
