"""Errors that a person can act on. Each says what happened, what state things are in and what to run next."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from replicator.system.error_kinds import Kind

DONE = 0
FAILED = 1
USAGE = 2
NEEDS_PERSON = 3
BUSY = 75

UNCHANGED = "Nothing was changed on this machine."


class ReplicatorError(Exception):
    """A failure with a known cause. `kind` is a stable word for programs; the rest is for people."""

    exit_code = FAILED

    def __init__(self, message: str, *, hint: str = "", state: str = "", kind: "Kind" = "failed") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.state = state
        self.kind: Kind = kind


class UsageError(ReplicatorError):
    """The command's words are wrong."""

    exit_code = USAGE

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message, hint=hint, kind="usage")


class BusyError(ReplicatorError):
    """Another run holds this home's lock."""

    exit_code = BUSY

    def __init__(self, home: str) -> None:
        super().__init__(
            f"another run is working on {home}", hint="try again when it ends", state=UNCHANGED, kind="busy"
        )


class RemoteError(ReplicatorError):
    """The remote could not be reached or refused us. A `transient` cause may pass without a person."""

    def __init__(self, message: str, *, kind: "Kind", hint: str = "", transient: bool = False) -> None:
        super().__init__(message, hint=hint, kind=kind)
        self.transient = transient


def newer_format(what: str, found: object, known: int) -> ReplicatorError:
    """The refusal for anything stored by a later release."""
    return ReplicatorError(
        f"{what} has format {found}, and this release reads format {known}",
        hint="upgrade hermes-replicator on this machine",
        state=UNCHANGED,
        kind="newer-format",
    )


def receive_only() -> RemoteError:
    """The refusal for anything that would leave a home that only receives."""
    from replicator.system.hints import command

    hint = f"do it on another machine; or, to have this one send all it holds: {command('init', '--no-receive-only')}"
    return RemoteError("this home only receives, so it sends nothing", hint=hint, kind="receive-only")


def from_os_error(error: OSError) -> ReplicatorError:
    """A failure of the disk or the system, in our form."""
    import errno

    from replicator.system.windows_files import reason_for

    where = f"{error.filename}: " if error.filename else ""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return ReplicatorError(
        f"{where}{reason_for(error)}",
        hint="free some disk space and run again" if full else "check the path and its permissions, and run again",
        state="No file was left half written. The next run carries on.",
        kind="disk-full" if full else "system",
    )
