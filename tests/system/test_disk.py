"""Flushes on systems that differ from this one."""

import ctypes
import errno
import fcntl
import os
from types import SimpleNamespace

import pytest

from replicator.system import disk


@pytest.fixture
def flushes(monkeypatch):
    calls = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    return calls


@pytest.fixture
def files(tmp_path):
    paths = [str(tmp_path / str(number)) for number in range(70)]
    for path in paths:
        disk.write_new(path, b"x", flush=False)
    return paths


def on_macos(monkeypatch, full_flush):
    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, request: full_flush(request))


def test_on_macos_a_flush_goes_through_the_drives_cache_and_many_share_one(monkeypatch, tmp_path, flushes, files):
    on_macos(monkeypatch, flushes.append)
    disk.replace_file(tmp_path / "state", b"x")
    disk.append(files[0], b"x")
    assert flushes == [51, 51, 51]
    flushes.clear()
    disk.flush_all([*files, str(tmp_path / "gone")])
    assert flushes == ["fsync"] * 70 + [51]


def test_on_macos_a_share_gets_the_plain_flush_and_a_failure_stays_one(monkeypatch, flushes, files):
    errors = [errno.EIO, errno.ENOTSUP]

    def fail(_):
        raise OSError(errors.pop(), "no")

    on_macos(monkeypatch, fail)
    disk.flush_path(files[0])
    with pytest.raises(OSError):
        disk.flush_path(files[0])
    assert flushes == ["fsync"]


def refused(_):
    ctypes.set_errno(errno.ENOSYS)
    return -1


@pytest.mark.parametrize("calls", [{}, {"syncfs": refused}])
def test_without_a_flush_of_the_file_system_each_file_gets_its_own(monkeypatch, flushes, files, calls):
    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: SimpleNamespace(**calls))
    disk.flush_all(files)
    assert len(flushes) == 70
