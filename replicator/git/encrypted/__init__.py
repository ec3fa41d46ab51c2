"""An encrypted repo, as a `Remote` around the one that leads to the host. docs/formats.md has the format.

Above it, commits, ids and ref names are those of a plain repo. What the host has in their place is named `host_` here.
"""
