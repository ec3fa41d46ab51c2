"""The real Hindsight server on loopback: a mock LLM, a small embedding model, and its bundled PostgreSQL."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import urllib3

from support.tools import tool

VERSION = "1.2.0"
KEY = "test-key"
_CREATE_DATABASE = """
import asyncio, asyncpg, sys
async def create():
    await (await asyncpg.connect(sys.argv[1])).execute("CREATE DATABASE " + sys.argv[2])
asyncio.run(create())
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Hindsight:
    """A running server, called directly so that tests do not judge our client with our client."""

    def __init__(self, url):
        self.url = url

    def call(self, method, path, body=None):
        answer = urllib3.request(
            method,
            f"{self.url}/v1/default/banks{path}",
            json=body,
            headers={"Authorization": f"Bearer {KEY}"},
            timeout=300,
        )
        assert answer.status < 300, answer.data
        return answer.json()

    def bank(self, method, bank, path="", body=None):
        return self.call(method, f"/{quote(bank, safe='')}{path}", body)

    def banks(self):
        return sorted(bank["bank_id"] for bank in self.call("GET", "?limit=1000")["banks"])

    def retain(self, bank, documents):
        items = [{"document_id": name, "content": content} for name, content in documents.items()]
        self.bank("POST", bank, "/memories", {"items": items, "async": False})

    def memories(self, bank):
        return self.bank("GET", bank, "/memories/list?limit=100000")["items"]

    def documents(self, bank):
        return sorted(item["id"] for item in self.bank("GET", bank, "/documents?limit=1000")["items"])

    def recall(self, bank, query):
        return [found["text"] for found in self.bank("POST", bank, "/memories/recall", {"query": query})["results"]]


@contextmanager
def servers(count, env=None):
    """`count` servers, each on an empty database. `env` is the Python environment of another release."""
    tools = tool(f"hindsight-{VERSION}")
    # PostgreSQL refuses to run as root, and `nobody` may be unable to enter the project or pytest's folders.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, ExitStack() as stack:
        os.chmod(folder, 0o755)
        postgres = stack.enter_context(_postgres(tools, Path(folder, "pg")))
        started = []
        for number in range(count):
            name = f"server{number}"
            subprocess.run([tools / "bin/python", "-c", _CREATE_DATABASE, f"{postgres}/postgres", name], check=True)
            started.append(stack.enter_context(_api(env or tools, f"{postgres}/{name}", Path(folder, name))))
        yield [_when_healthy(*server) for server in started]


@contextmanager
def _postgres(tools, folder):
    folder.mkdir()
    program = shutil.copy(next(tools.glob("lib/python*/site-packages/pg0/bin/pg0")), folder)
    account = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)

    def pg0(*words):
        with open(folder / "log", "a") as log:
            env = {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
            return subprocess.run([program, *words], env=env, cwd=folder, stdout=log, stderr=log, **account).returncode

    port = free_port()
    try:
        assert pg0("start", "--port", str(port), "-c", "fsync=off") == 0, (folder / "log").read_text()
        yield f"postgresql://postgres:postgres@127.0.0.1:{port}"
    finally:
        pg0("stop")


@contextmanager
def _api(env, database, folder):
    folder.mkdir()
    model, port = tool(f"hindsight-{VERSION}/model"), free_port()
    settings = {
        "DATABASE_URL": database,
        "LLM_PROVIDER": "mock",
        "RERANKER_PROVIDER": "rrf",
        "EMBEDDINGS_PROVIDER": "onnx",
        "EMBEDDINGS_ONNX_MODEL_PATH": str(model / "onnx/model.onnx"),
        "EMBEDDINGS_ONNX_TOKENIZER_NAME_OR_PATH": str(model),
        "ENABLE_AUTO_CONSOLIDATION": "false",
        "TENANT_EXTENSION": "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
        "TENANT_API_KEY": KEY,
        "WORKER_POLL_INTERVAL_MS": "100",
    }
    variables = {
        **{f"HINDSIGHT_API_{name}": value for name, value in settings.items()},
        "HOME": str(folder),
        "PATH": "/usr/bin:/bin",
        "HF_HUB_OFFLINE": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "ORT_DISABLE_TELEMETRY": "1",
        "TIKTOKEN_CACHE_DIR": str(
            next(env.glob("lib/python*/site-packages")) / "litellm/litellm_core_utils/tokenizers"
        ),
    }
    # The server reads the nearest .env at or above its folder, over the environment.
    (folder / ".env").touch()
    with open(folder / "log", "w") as log:
        command = [env / "bin/hindsight-api", "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(command, env=variables, cwd=folder, stdout=log, stderr=log)
    try:
        yield process, f"http://127.0.0.1:{port}", folder / "log"
    finally:
        process.kill()
        process.wait()


def _when_healthy(process, url, log):
    deadline = time.monotonic() + 600
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if urllib3.request("GET", f"{url}/health", timeout=5, retries=False).status == 200:
                return Hindsight(url)
        except urllib3.exceptions.HTTPError:
            pass
        time.sleep(0.2)
    raise AssertionError(f"Hindsight did not start:\n{log.read_text()[-4000:]}")
