"""Keep one Hermes agent the same across many machines, through a git repo."""

__version__ = "0.1.0"
