"""Keep one Hermes agent the same across many machines, through a git repo.

Its functions and their types come from `replicator.api`, which loads when one is first used.
"""

__all__ = [
    "BusyError",
    "Change",
    "Lost",
    "Note",
    "RemoteError",
    "ReplicatorError",
    "Report",
    "Restored",
    "RolledBack",
    "Standing",
    "Status",
    "UsageError",
    "Verified",
    "restore",
    "rollback",
    "status",
    "sync",
    "verify",
]

TYPE_CHECKING = False  # Importing it from `typing` would slow every start.
if TYPE_CHECKING:
    from replicator.api import (
        BusyError,
        Change,
        Lost,
        Note,
        RemoteError,
        ReplicatorError,
        Report,
        Restored,
        RolledBack,
        Standing,
        Status,
        UsageError,
        Verified,
        restore,
        rollback,
        status,
        sync,
        verify,
    )
    from replicator.system.version import __version__ as __version__
else:

    def __getattr__(name):
        if name == "__version__":
            from replicator.system.version import __version__

            return __version__
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from replicator import api

        return getattr(api, name)

    def __dir__():
        return [*globals(), *__all__, "__version__"]
