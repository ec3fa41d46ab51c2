"""A real Hermes gateway on loopback, and a stub in place of its model. Nothing else is contacted."""

import json
import os
import secrets
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import urllib3
import yaml

_START_SECONDS = 180


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ToolCall(NamedTuple):
    name: str
    arguments: dict


class StubModel:
    """An OpenAI-compatible endpoint. `answer(request)` gives a text, a `ToolCall`, a status, or a body as bytes."""

    def __init__(self):
        self.requests = []
        self.keys = []
        self.paths = []
        self.answer = lambda request: "Noted."
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def turns_with(self, text):
        """The agent's requests whose last message holds `text`. Hermes' side calls offer no tools."""
        return [each for each in self.requests if each.get("tools") and text in str(each["messages"][-1]["content"])]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/chat/completions":
            return self._send(404, "{}")
        stub = self.server.stub
        stub.requests.append(request)
        stub.keys.append(self.headers["Authorization"])
        stub.paths.append(self.path)
        answer = stub.answer(request)
        if isinstance(answer, bytes):
            return self._send(200, answer.decode())
        if isinstance(answer, int):
            return self._send(answer, json.dumps({"error": {"message": "the stub refuses"}}))
        part, kind = ("delta", "chat.completion.chunk") if request.get("stream") else ("message", "chat.completion")
        choice = {"index": 0, part: {"role": "assistant", "content": answer}, "finish_reason": "stop"}
        if isinstance(answer, ToolCall):
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            call = {"index": 0, "id": f"call-{len(stub.requests)}", "type": "function", "function": function}
            choice |= {part: {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
        body = json.dumps({"id": "stub", "object": kind, "created": 0, "model": "stub", "choices": [choice]})
        if request.get("stream"):
            return self._send(200, f"data: {body}\n\ndata: [DONE]\n\n", "text/event-stream")
        return self._send(200, body)

    def _send(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Gateway(NamedTuple):
    home: object
    url: str
    key: str
    model: StubModel

    def chat(self, session_id, text):
        """One agent turn in an existing session. Returns the reply."""
        response = urllib3.request(
            "POST",
            f"{self.url}/api/sessions/{session_id}/chat",
            json={"message": text},
            headers={"Authorization": f"Bearer {self.key}"},
            timeout=_START_SECONDS,
            retries=False,
        )
        assert response.status == 200, response.data
        return response.json()["message"]["content"]


@contextmanager
def running_gateway(hermes, home, config=None, **env):
    """Run `hermes gateway run` on `home`, whose config.yaml and .env this writes. `config` adds top-level keys."""
    port, key = free_port(), secrets.token_hex(16)
    home.mkdir(parents=True, exist_ok=True)
    log = home / "gateway-test.log"
    with StubModel() as model, log.open("w") as output:
        (home / "config.yaml").write_text(yaml.safe_dump(_offline_config(model) | (config or {})))
        (home / ".env").write_text(
            f"API_SERVER_ENABLED=true\nAPI_SERVER_HOST=127.0.0.1\nAPI_SERVER_PORT={port}\nAPI_SERVER_KEY={key}\n"
        )
        process = subprocess.Popen(
            [hermes.bin / "hermes", "gateway", "run"],
            env=hermes.env(home, **env),
            cwd=os.environ["HOME"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        try:
            gateway = Gateway(home, f"http://127.0.0.1:{port}", key, model)
            _wait_until_up(gateway, process, log)
            yield gateway
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _offline_config(model):
    return {
        "model": {
            "provider": "custom",
            "default": "stub",
            "base_url": model.url,
            "api_key": "stub",
            "context_length": 128000,
        },
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "model_catalog": {"enabled": False},
        "curator": {"enabled": False},
    }


def _wait_until_up(gateway, process, log):
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if urllib3.request("GET", f"{gateway.url}/health", timeout=5, retries=False).status == 200:
                return
        except urllib3.exceptions.HTTPError:
            pass
        time.sleep(0.1)
    raise AssertionError(f"the gateway did not start:\n{log.read_text()}")
