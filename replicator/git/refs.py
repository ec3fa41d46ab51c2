"""Reads the refs of a local repo straight from its files, with no heavy import."""

import os


def read_ref(repo: str, ref: str) -> str | None:
    """Raises `ValueError` for a ref that holds no id."""
    # Git writes packed-refs before it removes a loose ref, so this order never misses one.
    try:
        with open(os.path.join(repo, ref), "rb") as file:
            value: str | None = file.read(100).decode("ascii").strip()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        value = _packed_refs(repo).get(ref)
    if value is not None and not is_id(value):
        raise ValueError(ref)
    return value


def read_refs(repo: str, prefix: str) -> dict[str, str]:
    """The readable refs under a prefix that ends with a slash."""
    loose = {}
    for folder, _, names in os.walk(os.path.join(repo, prefix)):
        for name in names:
            ref = os.path.relpath(os.path.join(folder, name), repo).replace(os.sep, "/")
            try:
                value = None if name.endswith(".lock") else read_ref(repo, ref)
            except ValueError:
                continue
            if value:
                loose[ref] = value
    return {ref: value for ref, value in _packed_refs(repo).items() if ref.startswith(prefix) and is_id(value)} | loose


def is_id(text: str) -> bool:
    return len(text) == 40 and not text.strip("0123456789abcdef")


def _packed_refs(repo: str) -> dict[str, str]:
    try:
        with open(os.path.join(repo, "packed-refs"), "rb") as file:
            lines = file.read().decode("utf-8", "surrogateescape").split("\n")
    except FileNotFoundError:
        return {}
    pairs = (line.partition(" ") for line in lines if line[:1] not in ("", "#", "^"))
    return {ref: value for value, _, ref in pairs}
