"""Other people's disks, stood in for by the answers that they give. No test can rely on being allowed to mount one."""

import builtins
import errno
import io
import os
from contextlib import contextmanager, suppress

import pytest


def _path_of(target):
    return os.readlink(f"/proc/self/fd/{target}") if isinstance(target, int) else os.fsdecode(target)


def _is_under(top, target):
    return f"{_path_of(target)}/".startswith(f"{top}/")


@contextmanager
def refusing(top, calls, number, applies=lambda path: True):
    """These calls fail under `top`. With no error `number`, they do nothing."""

    def refused(real):
        def call(target, *rest, **options):
            if not (_is_under(top, target) and applies(_path_of(target))):
                return real(target, *rest, **options)
            if number:
                raise OSError(number, os.strerror(number))
            return None

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in calls:
            patch.setattr(os, name, refused(getattr(os, name)))
        yield


@contextmanager
def with_one_mode(top, mode, number=0):
    """Every file that is made under `top` has this mode, and keeps it."""
    real_open, real_fchmod = os.open, os.fchmod

    def opening(path, flags, *rest, **options):
        descriptor = real_open(path, flags, *rest, **options)
        if flags & os.O_CREAT and _is_under(top, descriptor):
            real_fchmod(descriptor, mode)
        return descriptor

    for path in top.rglob("*"):
        if path.is_file():
            path.chmod(mode)
    with refusing(top, ("chmod", "fchmod"), number), pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "open", opening)
        yield


@contextmanager
def mounted_alone(file, *, read_only=False):
    """The file is a mount point."""
    real_replace, real_unlink, real_open = os.replace, os.unlink, os.open

    def refuse(path, number):
        if os.fspath(path) == str(file):
            raise OSError(number, os.strerror(number))

    def replacing(source, target):
        refuse(target, errno.EBUSY)
        real_replace(source, target)

    def unlinking(path, **options):
        refuse(path, errno.EBUSY)
        real_unlink(path, **options)

    def opening(path, flags, *rest, **options):
        if read_only and flags & (os.O_WRONLY | os.O_RDWR):
            refuse(path, errno.EROFS)
        return real_open(path, flags, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in (("replace", replacing), ("unlink", unlinking), ("open", opening)):
            patch.setattr(os, name, stand_in)
        yield


@contextmanager
def case_blind(top, *, renames_in_case=True):
    """Under `top`, a name is found in any case. Linux's FAT drivers ignore a rename that changes only that."""
    real_listdir, real_replace = os.listdir, os.replace

    def found(path):
        if isinstance(path, int) or not _is_under(top, path):
            return path
        current = str(top)
        for name in _path_of(path).removeprefix(str(top)).split("/")[1:]:
            with suppress(OSError):
                name = next((each for each in real_listdir(current) if each.lower() == name.lower()), name)
            current += f"/{name}"
        return current

    def replacing(source, target):
        if found(source) == found(target) and renames_in_case:
            real_replace(found(source), f"{os.path.dirname(found(target))}/{os.path.basename(target)}")
        else:
            real_replace(found(source), found(target))

    def blind(real):
        return lambda path, *rest, **options: real(found(path), *rest, **options)

    calls = ("stat", "lstat", "listdir", "scandir", "open", "unlink", "mkdir", "rmdir", "chmod")
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in (*((os, name) for name in calls), (io, "open"), (builtins, "open")):
            patch.setattr(owner, name, blind(getattr(owner, name)))
        patch.setattr(os, "replace", replacing)
        yield
