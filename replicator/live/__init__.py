"""Reading and writing a home beside a running Hermes."""
