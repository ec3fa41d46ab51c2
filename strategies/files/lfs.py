"""Git LFS keeps a file on a server of its own, and leaves in the repo a few lines that point to it."""

from ..text.regex import regex

POINTER = "it is a Git LFS pointer, and not the file itself"

_LONGEST = 1024
_POINTER = regex(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*"
)


def is_pointer(data: bytes) -> bool:
    return len(data) < _LONGEST and _POINTER.fullmatch(data) is not None
