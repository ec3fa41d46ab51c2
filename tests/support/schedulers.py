"""Stand-ins for the programs of the system's schedulers. Each keeps its state in the user's folder."""

import os
from contextlib import contextmanager

from replicator.system.locks import file_lock
from support.clones import write

CRONTAB = """#!/bin/sh
[ -e "$HOME/broken" ] && { echo 'crontab: Permission denied' >&2; exit 1; }
[ "$1" = - ] && exec cat > "$HOME/crontab"
cat "$HOME/crontab" 2>/dev/null || { echo 'no crontab for test' >&2; exit 1; }
"""
SYSTEMCTL = """#!/bin/sh
[ -e "$HOME/broken" ] && { echo 'Failed to connect to bus' >&2; exit 1; }
verb=$3; shift 3
mkdir -p "$HOME/enabled" && cd "$HOME/enabled"
case $verb in
    enable) touch "$@" ;;
    disable) rm -f "$2" ;;
    is-*) test -e "$1" ;;
esac
"""
LAUNCHCTL = """#!/bin/sh
[ -e "$HOME/broken" ] && { echo 'Could not find domain' >&2; exit 112; }
mkdir -p "$HOME/enabled" && cd "$HOME/enabled"
case $1 in
    print) [ "$2" = "gui/$(id -u)" ] || test -e "${2##*/}" ;;
    bootstrap) label=$(basename "$3" .plist); test -f "$3" && test ! -e "$label" && touch "$label" ;;
    bootout) rm "${2##*/}" ;;
esac
"""
SCHTASKS = """#!/bin/sh
mkdir -p "$HOME/enabled" && cd "$HOME/enabled"
case $1 in
    /Query) cat "$3" ;;
    /Create) cp "$5" "$3" ;;
    /Delete) rm "$3" ;;
    /Run) echo "$3" >> "$HOME/started" ;;
esac
"""


def use_stand_ins(folder, monkeypatch):
    """Also gives the machine a list of processes, with cron among them."""
    programs = {"crontab": CRONTAB, "systemctl": SYSTEMCTL, "launchctl": LAUNCHCTL, "schtasks": SCHTASKS}
    write(folder / "bin", programs)
    for script in (folder / "bin").iterdir():
        script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")
    write(folder / "proc", {"1/comm": "init\n", "7/comm": "cron\n"})
    monkeypatch.setattr("replicator.schedule.crontab._PROCESSES", folder / "proc")
    monkeypatch.setattr("replicator.schedule.crontab._WITHOUT_DAEMON", folder / "generator")
    monkeypatch.setattr("replicator.schedule.crontab._MAILER_FOLDERS", ())


@contextmanager
def gateway_lock(root):
    """What shows that a gateway runs."""
    with file_lock(root / "gateway.lock", 0):
        yield
