"""Checks of the installed Hermes: whether we know its version, and whether it accepts the home's profiles."""

import os
import re
import shlex
from collections.abc import Iterator

from replicator.catalog import CONFIG
from replicator.doctor.finding import Finding, Grade
from replicator.home import Home
from replicator.live import defaults, profiles
from replicator.live.installation import hermes_program
from replicator.live.model import Factory, Scan
from replicator.strategies.config.factory import version_number
from replicator.strategies.config.policy import VERSION
from replicator.system.hints import command

NEWEST_TESTED = "0.19.0"
ITS_CONFIG_VERSION = 33


def check_version(home: Home) -> Iterator[Finding]:
    factory, program = defaults.factory_config(home), hermes_program(home)
    name = f"Hermes {factory.version}" if any(_numbers(factory.version)) else "this Hermes"
    fix = f"upgrade hermes-replicator if you can, and see what a sync would send: {command('diff')}"
    if _is_newer(factory):
        message = f"{name} is newer than {NEWEST_TESTED}, the newest that this program was tested with"
        yield Finding("hermes", Grade.WARNING, message, fix)
    elif any(_numbers(factory.version)) or factory.defaults:
        yield Finding("hermes", Grade.OK, name)
    elif program:
        message = f"{program} could not be asked for its version, and may be newer than {NEWEST_TESTED}"
        yield Finding("hermes", Grade.WARNING, message, fix)
    else:
        yield Finding("hermes", Grade.OK, "no installation was found, so its version is not checked")


def check_profiles(home: Home, scan: Scan) -> Iterator[Finding]:
    """A profile that arrives is made acceptable. These came another way, or have lost a file since."""
    for profile in sorted(set(scan.profiles) - scan.hollow - {""}):
        tombstone = f"{scan.root}/{profiles.tombstone_of(profile)}"
        if os.path.lexists(tombstone):
            fix = f"to use it again: rm {shlex.quote(tombstone)}"
            yield Finding("hermes", Grade.WARNING, f"{profile} syncs, but Hermes has marked it as deleted", fix)
        elif not profiles.is_identified(scan.root, profile) and _is_newer(defaults.factory_config(home)):
            fix = f"touch {shlex.quote(f'{scan.root}/{profile}{CONFIG}')}"
            yield Finding("hermes", Grade.WARNING, f"{profile} has no {CONFIG} or SOUL.md, so Hermes refuses it", fix)


def _is_newer(factory: Factory) -> bool:
    """A later checkout may call itself 0.0.0, and then only the version of its config tells."""
    has_newer_config = version_number(factory.defaults.get(VERSION)) > ITS_CONFIG_VERSION
    return has_newer_config or _numbers(factory.version) > _numbers(NEWEST_TESTED)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
