"""Runs our command line on Windows' Python, with stand-ins for what Windows does and Wine does not.

python windows_stand_ins.py NAME,NAME WORDS...
"""

import builtins
import io
import os
import stat
import sys


def around(owner, name, wrapper):
    real = getattr(owner, name)
    setattr(owner, name, lambda *words, **options: wrapper(real, *words, **options))


def short_paths():
    """Without LongPathsEnabled, a path of over 259 characters is not found, nor a new folder's of over 247."""

    def limit(longest, paths=1):
        def check(real, *words, **options):
            named = [os.fspath(word) for word in words[:paths] if not isinstance(word, int)]
            if any(len(os.path.abspath(path)) > longest for path in named):
                second = named[1] if paths == 2 else None
                raise OSError(0, "The system cannot find the path specified", named[0], 3, second)
            return real(*words, **options)

        return check

    for name in ("stat", "lstat", "open", "unlink", "rmdir", "chmod"):
        around(os, name, limit(259))
    for owner in (builtins, io):
        around(owner, "open", limit(259))
    for name in ("scandir", "listdir"):
        around(os, name, limit(257))
    around(os, "mkdir", limit(247))
    around(os, "replace", limit(259, paths=2))
    os.path.isdir = lambda path: os.path.exists(path) and stat.S_ISDIR(os.stat(path).st_mode)


def junctions():
    """Wine shows a Linux link to a folder as a plain folder that leads elsewhere. This gives it a junction's tag."""
    real_lstat = os.lstat

    def is_junction(path):
        folder, name = os.path.split(os.path.abspath(path))
        return os.path.isdir(path) and os.path.realpath(path) != os.path.join(os.path.realpath(folder), name)

    class Tagged:
        st_reparse_tag = stat.IO_REPARSE_TAG_MOUNT_POINT

        def __init__(self, status):
            self._status = status

        def __getattr__(self, name):
            return getattr(self._status, name)

    class Entry:
        def __init__(self, entry):
            self._entry = entry

        def __getattr__(self, name):
            return getattr(self._entry, name)

        def __fspath__(self):
            return self._entry.path

        def stat(self, *, follow_symlinks=True):
            return self._entry.stat() if follow_symlinks else os.lstat(self)

    class Listing:
        def __init__(self, entries):
            with entries:
                self._entries = iter([Entry(entry) for entry in entries])

        def __iter__(self):
            return self

        def __next__(self):
            return next(self._entries)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

    def unlink(real, path):
        """Windows removes the junction alone. Wine cannot, so it is named for the test to remove."""
        if is_junction(path):
            return print(f"junction removed: {os.path.basename(path)}", file=sys.stderr)
        return real(path)

    os.lstat = lambda path, **_: Tagged(real_lstat(path)) if is_junction(path) else real_lstat(path)
    os.DirEntry = Entry
    around(os, "scandir", lambda real, path: Listing(real(path)))
    around(os, "readlink", lambda real, path: "\\\\?\\" + os.path.realpath(path) if is_junction(path) else real(path))
    around(os, "unlink", unlink)


def read_only_for_all():
    """Wine lets root open a read-only file for writing. Windows lets nobody."""

    def refuse(real, path, flags, *rest):
        if flags & (os.O_WRONLY | os.O_RDWR) and os.path.isfile(path) and not os.stat(path).st_mode & stat.S_IWRITE:
            raise PermissionError(13, "Permission denied", path)
        return real(path, flags, *rest)

    around(os, "open", refuse)


def scanner(write=b""):
    """Someone has open each file named `busy.*` when it is first to be replaced or removed, and then lets go."""
    seen = set()

    def meet(real, *paths):
        target = os.fspath(paths[-1])
        if not os.path.basename(target).startswith("busy.") or target in seen:
            return real(*paths)
        seen.add(target)
        with open(target, "ab") as file:
            file.write(write)
            real(*paths)
        raise AssertionError("Wine let an open file go")

    around(os, "replace", meet)
    around(os, "unlink", meet)


def editor():
    scanner(b"Saved just now.\n")


def reads_under_lock():
    """Fails for a read of the memory at which Hermes could be writing it."""
    from replicator.system.locks import is_locked

    def check(event, words):
        if event == "open" and str(words[0]).endswith("MEMORY.md"):
            assert is_locked(f"{words[0]}.lock", 0), "the memory is read without its lock"

    sys.addaudithook(check)


if __name__ == "__main__":
    del sys.path[0]
    for name in sys.argv.pop(1).split(","):
        globals()[name]()
    from replicator.cli.main import program

    program()
