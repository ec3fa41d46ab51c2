"""A child program that we talk to. It has no terminal to prompt on, and is ended when it is silent for too long."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from replicator.system.user import program_environment

_PIECE = 2**16


class Process:
    def __init__(self, command: list[str], patience: float, longest: float) -> None:
        # A session of its own has no terminal. It also spares the child when our process group is killed, so that
        # git sees its pipes close and removes its lock files.
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=program_environment(),
            start_new_session=True,
        )
        assert self._child.stdin and self._child.stdout
        self._input, self._output = self._child.stdin, self._child.stdout
        self.timed_out = False
        self._patience, self._deadline = patience, time.monotonic() + longest
        self._waiting_since: float | None = None
        self._unread, self._unsent, self._stderr = bytearray(), bytearray(), b""
        self._closed = threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def read(self, count: int) -> bytes:
        """Fewer bytes than asked for mean the end."""
        self._flush()
        while len(self._unread) < count:
            with self._waiting():
                piece = self._output.read(_PIECE)
            if not piece:
                break
            self._unread += piece
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    def unread(self, data: bytes) -> None:
        self._unread[:0] = data

    def write(self, data: bytes) -> int:
        self._unsent += data
        if len(self._unsent) > _PIECE:
            self._flush()
        return len(data)

    def end_input(self) -> None:
        self._flush()
        self._input.close()

    def close(self) -> None:
        if self._closed.is_set():
            return
        self.end_input()
        self._output.close()
        try:
            self._child.wait(min(self._patience, 2))
        except subprocess.TimeoutExpired:
            self._end()
        self._closed.set()

    @property
    def exit_code(self) -> int | None:
        """None until it has been closed."""
        return self._child.returncode

    def last_words(self) -> str:
        """Close, and give what the program wrote to standard error."""
        self.close()
        # A shared ssh connection that stays behind keeps the pipe open.
        self._listener.join(0.5)
        return self._stderr.decode(errors="replace")

    def _flush(self) -> None:
        try:
            while self._unsent:
                with self._waiting():
                    del self._unsent[: self._input.write(self._unsent[:_PIECE])]
        except (OSError, ValueError):
            # The other side has gone. What it said before that is still there to read, and gives the reason.
            self._unsent.clear()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._waiting_since = time.monotonic()
        try:
            yield
        finally:
            self._waiting_since = None

    def _listen(self) -> None:
        assert self._child.stderr
        with self._child.stderr as stream:
            while piece := stream.read(_PIECE):
                self._stderr = (self._stderr + piece)[-_PIECE:]

    def _watch(self) -> None:
        while not self._closed.wait(0.1):
            since, now = self._waiting_since, time.monotonic()
            if since is not None and (now - since > self._patience or now > self._deadline):
                self.timed_out = True
                self._end()
                return

    def _end(self) -> None:
        if sys.platform == "win32":
            self._child.kill()
        else:
            # Git removes its lock files when it is asked to end.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(1)
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
