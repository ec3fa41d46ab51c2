"""Finds the long runs of bytes without a gap. Nearly every secret holds one, and plain prose has none."""

Run = tuple[int, int]
"""Where it starts and ends."""

SHORTEST_TOKEN = 20
SHORTEST_VALUE = 16
"""Of a value that only the name before it gives away."""
VALUE_SIGNS = b"+/.~!@#%^*$"
"""What such a value may hold, and a token may not."""

_IN_TOKEN = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
# Each translates a text to its shape: `w` for a byte of a run, and a space for one that ends it.
_TOKEN_SHAPE = bytes(ord("w") if byte in _IN_TOKEN else byte if byte == 0 else ord(" ") for byte in range(256))
_VALUE_SHAPE = bytes(ord("w") if byte in _IN_TOKEN or byte in VALUE_SIGNS else ord(" ") for byte in range(256))
_TOKEN_RUN, _VALUE_RUN = b"w" * SHORTEST_TOKEN, b"w" * SHORTEST_VALUE
_START = 1000
_WIDE_TEXT = (b"w\0" * 5, b"w\0\0\0" * 5)


def token_runs(text: bytes) -> list[Run]:
    shape, runs, end = text.translate(_TOKEN_SHAPE), [], 0
    while (start := shape.find(_TOKEN_RUN, end)) >= 0:
        end = shape.find(b" ", start)
        if end < 0:
            end = len(shape)
        runs.append((start, end))
    return runs


def has_value_run(text: bytes) -> bool:
    """Code and most documentation have one near their start, which spares them a pass through the rest."""
    if _VALUE_RUN in text[:_START].translate(_VALUE_SHAPE):
        return True
    return len(text) > _START and _VALUE_RUN in text[_START - SHORTEST_VALUE :].translate(_VALUE_SHAPE)


def is_wide_text(text: bytes) -> bool:
    """Whether it has letters between NUL bytes, as UTF-16 and UTF-32 do."""
    return b"\0" in text and any(map(text.translate(_TOKEN_SHAPE).__contains__, _WIDE_TEXT))
