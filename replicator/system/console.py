"""The standard streams, as the same thing on every system."""

import io
import os
import sys
from typing import TextIO

_ESCAPE_SEQUENCES = 4
"""The bit of a Windows console's mode that makes it obey them."""


def is_terminal(stream: TextIO) -> bool:
    """Windows calls its null device a terminal too."""
    return stream.isatty() and (sys.platform != "win32" or _console_mode(stream) is not None)


def takes_colours(terminal: TextIO) -> bool:
    """A Windows console has to be asked to. An old one cannot."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(terminal.fileno()))
        return bool(ctypes.windll.kernel32.SetConsoleMode(handle, (_console_mode(terminal) or 0) | _ESCAPE_SEQUENCES))
    return True


def write_utf_8_on_windows() -> None:
    """To a pipe or a file, Python there writes the old code page, which has few of the world's letters."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _console_mode(stream: TextIO) -> int | None:
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_uint32()
        if ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)):
            return mode.value
    return None
