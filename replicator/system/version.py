"""The release. It stands apart so that no module need import the package's own front."""

__version__ = "0.1.0"
