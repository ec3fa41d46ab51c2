"""The ways to a remote: a folder on this machine, SSH and HTTP."""
