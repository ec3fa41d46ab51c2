"""The git transport, the Hindsight client and the model's client find and use a proxy in the same way."""

import base64
import socket
from contextlib import suppress

import pytest

from replicator.banks.client import Client, ServerError
from replicator.banks.server import Server
from replicator.context import web
from replicator.settings.banks import Banks
from replicator.system import dry_run
from replicator.system.errors import RemoteError
from replicator.system.http import HttpPool, is_loopback, proxy_for_service, proxy_from_environment
from support import servers
from support.stores import commit, git, open_store, save

HOST = "service.example.test"


def recording_server(folder):
    """Answers every request with an empty JSON object. As a proxy it passes nothing on, and refuses tunnels."""

    def answer(request):
        request.rfile.read(int(request.headers.get("Content-Length", 0)))
        login = request.headers.get("Proxy-Authorization", "").removeprefix("Basic ")
        server.proxy_logins.append(base64.b64decode(login).decode())
        return request.answer(403 if request.command == "CONNECT" else 200, b"{}")

    with servers.http_server(folder) as server:
        server.intercept, server.proxy_logins = answer, []
        yield server


@pytest.fixture
def proxy(tmp_path):
    yield from recording_server(tmp_path)


@pytest.fixture
def service(tmp_path, monkeypatch):
    """A server on loopback that `far_url` reaches under a name which is not this machine's."""
    look_up = socket.getaddrinfo

    def only_ours(host, *rest):
        assert host in (HOST, "127.0.0.1")
        return look_up("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    for server in recording_server(tmp_path):
        server.far_url = f"http://{HOST}:{server.server_port}"
        yield server


def ask_git(url, folder):
    with open_store(folder / "home", f"{url}/agent.git") as store:
        store.fetch(None)


def ask_hindsight(url, _):
    Client(Server(url), Banks()).call("GET", "/version")


def ask_model(url, _):
    web.post(f"{url}/chat", {}, None, 5)


@pytest.fixture(params=[ask_git, ask_hindsight, ask_model], ids=["git", "hindsight", "model"])
def ask(request, tmp_path):
    """Sends one request. Who heard it matters here, and not what the client makes of the answer."""

    def ask(url):
        with suppress(RemoteError, ServerError, web.NoAnswer):
            request.param(url, tmp_path)

    return ask


def heard(*these):
    return [len(server.requests) for server in these]


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy_is_named_with_or_without_a_scheme(ask, proxy, service, monkeypatch, variable, scheme):
    monkeypatch.setenv(variable, f"{scheme}127.0.0.1:{proxy.server_port}")
    ask(service.far_url)
    assert heard(proxy, service) == [1, 0]
    assert proxy.requests[0][1].startswith(f"{service.far_url}/")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("start", ["http://", ""])
def test_a_password_is_decoded(ask, proxy, service, monkeypatch, scheme, start):
    monkeypatch.setenv(f"{scheme}_proxy", f"{start}me:a%40b%E2%82%AC@127.0.0.1:{proxy.server_port}")
    ask(f"{scheme}://{HOST}:{service.server_port}")
    assert proxy.proxy_logins == ["me:a@b€"]


def test_the_variable_of_the_scheme_comes_before_all_proxy(ask, proxy, service, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("all_proxy", service.url)
    monkeypatch.setenv("https_proxy", service.url)
    ask(service.far_url)
    assert heard(proxy, service) == [1, 0]


@pytest.mark.parametrize(
    ("rules", "direct"),
    [
        (HOST, True),
        ("other.test, Example.TEST", True),
        (".example.test", True),
        ("*.example.test", True),
        ("other.test,*", True),
        (HOST + ":{port}", True),
        (HOST + ":1", False),
        ("ample.test", False),
    ],
)
def test_no_proxy(ask, proxy, service, monkeypatch, rules, direct):
    monkeypatch.setenv("all_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", rules.format(port=service.server_port))
    ask(service.far_url)
    assert heard(proxy, service) == ([0, 1] if direct else [1, 0])


def test_no_proxy_takes_networks_and_usual_ports(monkeypatch):
    monkeypatch.setenv("all_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "192.0.2.0/25,nas.test:443")
    for find in (proxy_for_service, proxy_from_environment):
        assert find("http://192.0.2.1/") == find("https://nas.test/") == ""
        assert find("http://192.0.2.200/") == find("http://nas.test/") == "http://proxy.test:3128"


def test_a_proxy_that_cannot_be_used_is_not_bypassed(proxy, service, tmp_path, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{proxy.server_port}")
    with pytest.raises(RemoteError) as from_git:
        ask_git(service.far_url, tmp_path)
    with pytest.raises(ServerError) as from_hindsight:
        ask_hindsight(service.far_url, tmp_path)
    with pytest.raises(web.NoAnswer) as from_model:
        ask_model(service.far_url, tmp_path)
    assert (from_git.value.kind, from_hindsight.value.kind, from_model.value.sent) == ("proxy", "unreachable", False)
    assert heard(proxy, service) == [0, 0]


@pytest.mark.parametrize("ask_service", [ask_hindsight, ask_model])
def test_a_service_on_this_machine_is_reached_directly(ask_service, proxy, service, monkeypatch):
    monkeypatch.setenv("all_proxy", proxy.url)
    ask_service(service.url, None)
    assert heard(proxy, service) == [0, 1]


def test_what_counts_as_this_machine():
    assert all(is_loopback(f"http://{host}:1/") for host in ("localhost", "127.0.0.1", "127.0.1.1", "[::1]"))
    assert not any(is_loopback(f"http://{host}:1/") for host in ("127.example.test", "localhost.test", "192.0.2.1"))


def test_the_proxy_in_the_settings_of_git_is_for_git_alone(proxy, service, tmp_path, user):
    git(user, "config", "--global", "http.proxy", proxy.url)
    ask_hindsight(service.far_url, tmp_path)
    ask_model(service.far_url, tmp_path)
    assert heard(proxy, service) == [0, 2]
    with suppress(RemoteError):
        ask_git(service.far_url, tmp_path)
    assert heard(proxy, service) == [1, 2]


def test_a_dry_run_sends_only_what_reads(service):
    client = Client(Server(service.url), Banks())
    with dry_run.active():
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            with pytest.raises(dry_run.DryRunError), HttpPool("") as pool:
                pool.request(method, service.url, headers={}, connect_seconds=5, read_seconds=5)
        client.call("GET", "/version")
        client.for_reading().call("POST", "/export")
        with pytest.raises(dry_run.DryRunError):
            client.upload("/import", b"archive")
        with pytest.raises(dry_run.DryRunError):
            ask_model(service.url, None)
    assert [(method, path) for method, path, _ in service.requests] == [("GET", "/version"), ("POST", "/export")]


def test_a_dry_run_fetches_over_http_and_does_not_push(tmp_path, monkeypatch):
    with servers.http_server(tmp_path) as server:
        repo = server.new_repo().use(monkeypatch)
        with open_store(tmp_path / "a", repo.url) as a, open_store(tmp_path / "b", repo.url):
            tip = save(a, None, {"a": b"a"})
        with dry_run.active(), open_store(tmp_path / "b", repo.url) as b:
            assert b.fetch(None) == tip
            with pytest.raises(dry_run.DryRunError):
                b.push(commit(b, tip, {"b": b"b"}), tip)
