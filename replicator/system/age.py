"""pyrage, which comes with the extra [age]."""

from importlib import import_module
from types import ModuleType

from replicator.system.errors import ReplicatorError


def pyrage() -> ModuleType:
    try:
        return import_module("pyrage")
    except ImportError:
        raise ReplicatorError(
            "sealed secrets and encrypted repos need pyrage, which is not installed",
            hint="install hermes-replicator with its extra [age]",
            kind="no-age",
        ) from None
