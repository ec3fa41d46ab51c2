"""The Hermes plugin: `hermes replicator`, `/replicate`, a sync when a conversation ends, fresh context and recall.

A sync never runs inside a Hermes that is chatting, but in a process of its own. So it cannot stall the gateway. Nor
can it release the locks that Hermes holds on a SQLite file, which closing that file in the same process would do.

Hermes loads this module at every start, so most imports wait until they are needed.
"""

import logging
import subprocess
import sys
import threading
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import suppress
from importlib import import_module
from typing import Any

from replicator.home import Home
from replicator.hooks.fence import guard_scheduler
from replicator.hooks.sender import COMMAND, Sender, note_message, take_sender
from replicator.system.errors import ReplicatorError
from replicator.system.programs import this_program

_log = logging.getLogger(__name__)
_DETACHED_PROCESS = 8
_CHAT_WORDS = "[status|log|conflicts|resolve|undo]"


def register(ctx: Any) -> None:
    """Called by Hermes once the plugin is enabled."""
    ctx.register_cli_command("replicator", "Keep this agent the same across machines", _take_all_words, _command)
    ctx.register_command(COMMAND, _replicate, "Sync this agent with its other machines", args_hint=_CHAT_WORDS)
    ctx.register_hook("pre_gateway_dispatch", note_message)
    ctx.register_hook("on_session_finalize", BackgroundSync().on_session_end)
    ctx.register_hook("pre_llm_call", _fresh_context)
    ctx.register_hook("pre_llm_call", _recall)
    guard_scheduler(_home())


class BackgroundSync:
    """Runs one `tick` at a time for each home. If conversations end while it runs, one more follows it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._again: dict[str, bool] = {}
        """For each home whose tick is running: whether another must follow."""

    def on_session_end(self, **_: Any) -> None:
        from replicator.settings.file import load_settings

        home = _home()
        try:
            if load_settings(home).sync_on_session_end:
                with self._lock:
                    self._request(str(home.root))
        except (ReplicatorError, OSError) as error:
            _log.warning("no background sync: %s", error)

    def _request(self, root: str) -> None:
        if root in self._again:
            self._again[root] = True
            return
        process = subprocess.Popen(
            _program("tick", "--home", root),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=_DETACHED_PROCESS if sys.platform == "win32" else 0,
        )
        self._again[root] = False
        # Python 3.12 refuses to start a thread while it exits. The tick runs on, and nobody has to wait for it.
        with suppress(RuntimeError):
            threading.Thread(target=self._reap, args=(process, root), daemon=True).start()

    def _reap(self, process: subprocess.Popen[bytes], root: str) -> None:
        process.wait()
        with self._lock:
            if self._again.pop(root):
                self._request(root)


def _take_all_words(parser: ArgumentParser) -> None:
    # No word can begin with NUL, so Hermes' parser sees no options, and --help and --version reach ours.
    parser.prefix_chars = "\0"
    parser.add_argument("words", nargs=REMAINDER)


def _command(args: Namespace) -> None:
    from replicator.cli.main import main
    from replicator.system.hints import started_as

    started_as.set("hermes replicator")
    # Hermes ignores what a handler returns. A --home among the words comes later, so it wins.
    sys.exit(main(["--home", str(_home().root), *args.words]))


async def _replicate(words: str = "") -> str:
    import asyncio

    home = _home()
    sender = take_sender(words, serves_one_profile=_home_in_use().root != home.root)
    return await asyncio.to_thread(_answer, home, words, sender)


def _answer(home: Home, words: str, sender: Sender | None) -> str:
    from replicator.hooks.chat import answer  # Here, so that loading it does not stall the gateway.

    return answer(home, words, sender)


def _fresh_context(session_id: str = "", platform: str = "", sender_id: str = "", **_: Any) -> dict[str, str] | None:
    from replicator.context.open_sessions import fresh_context

    text = fresh_context(_home(), session_id, platform, sender_id)
    return {"context": text} if text else None


def _recall(session_id: str = "", platform: str = "", user_message: object = "", **_: Any) -> dict[str, str] | None:
    from replicator.context.recall import recalled

    home, in_use = _home(), _home_in_use()
    profile = "" if in_use.root == home.root else f"profiles/{in_use.root.name}/"
    text = recalled(home, profile, session_id, platform, user_message)
    return {"context": text} if text else None


def _home() -> Home:
    """The home that Hermes is using. A profile stands for its root unless it joined a repo by itself."""
    home = _home_in_use()
    inside_root = home.root.parent.name == "profiles" and not home.syncs_apart()
    return Home(home.root.parent.parent) if inside_root else home


def _home_in_use() -> Home:
    return Home(import_module("hermes_constants").get_hermes_home())


def _program(*words: str) -> list[str]:
    return [*this_program(), *words]
