"""A chat network on loopback for a real gateway: as much of an IRC server as Hermes' own adapter needs."""

import queue
import shutil
import socket
import threading

BOT, CHANNEL = "agent", "#family"
_SECONDS = 180


class Irc:
    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._joined, self._heard = threading.Event(), queue.Queue()
        self.env = {
            "IRC_SERVER": "127.0.0.1",
            "IRC_PORT": str(self._listener.getsockname()[1]),
            "IRC_USE_TLS": "false",
            "IRC_NICKNAME": BOT,
            "IRC_CHANNEL": CHANNEL,
        }

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.close()

    def say(self, nick, text, *, until, in_channel=False):
        """The agent's answer, up to the line that holds `until`. IRC marks no end of a message."""
        assert self._joined.wait(_SECONDS), "the gateway did not join"
        target, text = (CHANNEL, f"{BOT}: {text}") if in_channel else (BOT, text)
        self._send(f":{nick}!{nick}@localhost PRIVMSG {target} :{text}")
        lines = []
        while not (lines and until in lines[-1]):
            try:
                to, line = self._heard.get(timeout=20 if lines else _SECONDS)
            except queue.Empty:
                raise AssertionError(f"no {until!r} in {lines}") from None
            assert to == (CHANNEL if in_channel else nick), (to, line)
            # The adapter pauses after each line. A message that comes meanwhile is acknowledged, and then answered.
            if "Interrupting current task" not in line and "First-time tip" not in line:
                lines.append(line)
        return "\n".join(lines)

    def _send(self, line):
        self._connection.sendall(f"{line}\r\n".encode())

    def _serve(self):
        self._connection, _ = self._listener.accept()
        with self._connection, self._connection.makefile(encoding="utf-8") as lines:
            for line in lines:
                verb, _, rest = line.rstrip("\n").partition(" ")
                if verb == "USER":
                    self._send(f":localhost 001 {BOT} :Welcome")
                elif verb == "JOIN":
                    self._joined.set()
                elif verb == "PRIVMSG":
                    self._heard.put(rest.split(" :", 1))


def plugins_for_irc(hermes, home):
    """The plugins to enable. The wheel of Hermes 0.13 has the adapter but not its manifest, so the home gets both."""
    for folder in hermes.bin.parent.glob("lib/*/site-packages/plugins/platforms/irc"):
        if not (folder / "plugin.yaml").exists():
            shutil.copytree(folder, home / "plugins/irc")
            (home / "plugins/irc/plugin.yaml").write_text("name: irc\nkind: platform\n")
            return ["irc"]
    return []
